import { type KeyboardEvent, useId, useState } from 'react';
import type { SlashCommand } from 'throughline';
import { completions } from './commands.ts';

const STEPS: Record<string, number> = { ArrowDown: 1, ArrowUp: -1 };

function reveal(option: HTMLElement | null): void {
  option?.scrollIntoView({ block: 'nearest' });
}

/** Offers slash commands for `text`. The focus stays in the field, which takes `fieldProps`. */
export function useCompletions(
  commands: readonly SlashCommand[],
  text: string,
  setText: (text: string) => void,
) {
  const id = useId();
  const [choice, setChoice] = useState({ text, index: 0, dismissed: false });
  if (choice.text !== text) setChoice({ text, index: 0, dismissed: false });
  const offered = choice.dismissed ? [] : completions(commands, text);
  const active = offered[choice.index];
  const complete = ({ name }: SlashCommand): void => setText(`/${name} `);

  /** Returns whether it took the key. */
  function press({ key, shiftKey }: KeyboardEvent): boolean {
    if (!active || shiftKey) return false;
    const step = STEPS[key];
    const { length } = offered;
    if (step) setChoice({ ...choice, index: (choice.index + step + length) % length });
    else if (key === 'Escape') setChoice({ ...choice, dismissed: true });
    else if (key === 'Tab' || (key === 'Enter' && text !== `/${active.name}`)) complete(active);
    else return false;
    return true;
  }

  const list = active && (
    <div id={id} className="completions" role="listbox" aria-label="Commands" tabIndex={0}>
      {offered.map((command, index) => (
        <div
          key={index}
          id={`${id}-${index}`}
          ref={command === active ? reveal : undefined}
          role="option"
          aria-selected={command === active}
          onMouseDown={(event) => event.preventDefault()}
          onClick={() => complete(command)}
        >
          <code>/{command.name}</code> <small>{command.hint}</small>{' '}
          <span dir="auto">{command.description}</span>
        </div>
      ))}
    </div>
  );
  const fieldProps = active && {
    'aria-autocomplete': 'list' as const,
    'aria-controls': id,
    'aria-activedescendant': `${id}-${choice.index}`,
  };
  return { list, fieldProps, press };
}
