import { useEffect, useState } from 'react';
import type { PendingPrompt, Session } from 'throughline';
import { useStore } from 'throughline/react';
import { textOf } from '../format.ts';
import { createStore } from '../store.ts';
import { Dialog } from '../ui/Dialog.tsx';
import { Problem } from '../ui/Problem.tsx';
import { PromptField } from '../ui/PromptField.tsx';
import { useAction } from '../ui/useAction.ts';

interface Edit {
  readonly session: Session;
  readonly prompt: PendingPrompt;
}

const editing = createStore<Edit | undefined>(undefined);
export const editPrompt = (edit: Edit): void => editing.set(edit);
const close = (): void => editing.set(undefined);

/** Outside the transcript, whose rows leave the page when they scroll away. */
export function EditPrompt({ session }: { session: Session }) {
  const edit = useStore(editing);
  useEffect(() => close, []);
  if (edit?.session !== session) return null;
  return (
    <Dialog title="Edit before sending" className="edit-prompt" onClose={close}>
      <Form {...edit} />
    </Dialog>
  );
}

function Form({ session, prompt }: Edit) {
  const [text, setText] = useState(textOf(prompt.parts));
  const { run, error } = useAction();

  function send(): void {
    if (!text.trim()) return;
    const others = prompt.parts.filter(({ type }) => type !== 'text');
    run(() => session.retry(prompt.id, { edit: [{ type: 'text', text }, ...others] }).then(close));
  }

  return (
    <div className="dialog-body">
      <PromptField
        aria-label="New text"
        data-autofocus
        value={text}
        onChange={(event) => setText(event.target.value)}
        onEnter={send}
      />
      <Problem>{error}</Problem>
      <button className="primary" aria-disabled={!text.trim()} onClick={send}>
        Save and send
      </button>
    </div>
  );
}
