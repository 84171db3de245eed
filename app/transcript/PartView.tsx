import { memo, type ReactNode, useState } from 'react';
import type { Part } from 'throughline';
import { Markdown } from '../text/Markdown.tsx';
import { PlainText } from '../text/PlainText.tsx';
import { Icon } from '../ui/Icon.tsx';

interface Props {
  id: string;
  part: Part;
  markdown: boolean;
}

export const PartView = memo(function PartView({ id, part, markdown }: Props) {
  switch (part.type) {
    case 'text':
      return (
        <div data-text>
          {markdown ? <Markdown text={part.text} /> : <PlainText text={part.text} />}
        </div>
      );
    case 'reasoning':
      return (
        <Fold id={id} name="Reasoning" detail={part.text.slice(0, 200)}>
          <div className="reasoning">
            <Markdown text={part.text} />
          </div>
        </Fold>
      );
    case 'tool':
      return (
        <Fold
          id={id}
          name={part.name}
          detail={afterName(part.name, part.title)}
          mark={<ToolState state={part.state} />}
        >
          {part.input !== undefined && <Output label="Input" value={part.input} />}
          <Output label="Output" value={part.output || '(none)'} />
        </Fold>
      );
    case 'notice':
    case 'placeholder':
      return (
        <div className="notice" data-level={part.type === 'notice' ? part.level : 'placeholder'}>
          <Icon name="alert" />
          <PlainText text={part.text} />
        </div>
      );
    default:
      return (
        <Fold id={id} name="Other content" detail={part.type}>
          <Output label="Data" value={part} />
        </Fold>
      );
  }
});

/** Titles often begin with the tool's name: "read", "Read notes.md". */
function afterName(name: string, title = ''): string {
  const repeats = `${title} `.toLowerCase().startsWith(`${name} `.toLowerCase());
  return repeats ? title.slice(name.length + 1) : title;
}

function ToolState({ state }: { state: string }) {
  if (state === 'done') return null;
  return <span className={`badge ${state === 'failed' ? 'failed' : ''}`}>{state}</span>;
}

function Output({ label, value }: { label: string; value: unknown }) {
  return (
    <>
      <p className="output-label">{label}</p>
      <div className="output" tabIndex={0}>
        <PlainText text={typeof value === 'string' ? value : JSON.stringify(value, null, 2)} />
      </div>
    </>
  );
}

/** Outside React, because the virtual list unmounts what scrolls away. */
const openFolds = new Set<string>();

interface FoldProps {
  id: string;
  name: string;
  detail?: string;
  mark?: ReactNode;
  children: ReactNode;
}

function Fold({ id, name, detail, mark, children }: FoldProps) {
  const [open, setOpen] = useState(openFolds.has(id));
  function toggle(): void {
    openFolds[open ? 'delete' : 'add'](id);
    setOpen(!open);
  }

  return (
    <div>
      <button className="fold" aria-expanded={open} onClick={toggle}>
        <Icon name="chevron" />
        <strong>{name}</strong> <span className="fold-detail">{detail}</span> {mark}
      </button>
      {open && <div className="fold-body">{children}</div>}
    </div>
  );
}
