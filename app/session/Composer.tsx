import { memo } from 'react';
import type { Session } from 'throughline';
import { useStatus, useStore } from 'throughline/react';
import { host } from '../host.ts';
import { sync } from '../sync.ts';
import { Icon } from '../ui/Icon.tsx';
import { Problem } from '../ui/Problem.tsx';
import { PromptField } from '../ui/PromptField.tsx';
import { useAction } from '../ui/useAction.ts';
import { draftOf } from './drafts.ts';

const HINTS: Record<string, string> = {
  offline: 'No connection. Prompts wait here, and go out when it returns.',
  'needs-auth': 'Prompts wait here until you sign in.',
};

/** On a phone, focus would put the keyboard over the transcript. */
const hasKeyboard = !matchMedia('(pointer: coarse)').matches;

/** For a control that is about to leave the page, and would take the focus with it. */
export function focusComposer(): void {
  if (hasKeyboard) document.querySelector<HTMLElement>('.composer textarea')?.focus();
}

interface Props {
  session: Session;
  running: boolean;
  onSend: () => void;
}

export const Composer = memo(function Composer({ session, running, onSend }: Props) {
  const draft = draftOf(session);
  const { text, problem } = useStore(draft.state);
  const { agent } = useStore(host);
  const { connection } = useStatus(sync);
  const stopping = useAction();

  function send(): void {
    if (!text.trim()) return;
    stopping.dismiss();
    onSend();
    void draft.submit();
  }

  return (
    <div className="composer">
      <Problem>{problem}</Problem>
      <Problem>{running && stopping.error ? `Not stopped. ${stopping.error}` : ''}</Problem>
      <div className="composer-box">
        <PromptField
          aria-label="Prompt"
          placeholder={`Message ${agent}`}
          autoFocus={hasKeyboard}
          value={text}
          onChange={(event) => draft.edit(event.target.value)}
          onEnter={send}
        />
        {running && (
          <button onClick={() => stopping.run(() => session.stop().then(focusComposer))}>
            <Icon name="stop" /> Stop
          </button>
        )}
        <button
          className="primary square"
          aria-label="Send"
          aria-disabled={!text.trim()}
          // Keeps the focus, and a phone's keyboard, in the field.
          onMouseDown={(event) => event.preventDefault()}
          onClick={send}
        >
          <Icon name="up" />
        </button>
      </div>
      <p className="composer-hint">
        {HINTS[connection] ?? (
          <span className="keyboard-only">Enter sends · Shift+Enter starts a line</span>
        )}
      </p>
    </div>
  );
});
