import { useState } from 'react';
import type { PendingPrompt, Session } from 'throughline';
import { useStore } from 'throughline/react';
import { createStore } from '../store.ts';
import { Dialog } from '../ui/Dialog.tsx';
import { Problem } from '../ui/Problem.tsx';
import { PromptField } from '../ui/PromptField.tsx';
import { useAction } from '../ui/useAction.ts';

interface Edit {
  readonly session: Session;
  readonly prompt: PendingPrompt;
  readonly text: string;
}

const editing = createStore<Edit | undefined>(undefined);
export const editPrompt = (edit: Edit): void => editing.set(edit);
const close = (): void => editing.set(undefined);

/** Outside the transcript: the prompt may be sent, or scroll away, while its new text is typed. */
export function EditPrompt() {
  const edit = useStore(editing);
  if (!edit) return null;
  return (
    <Dialog title="Edit before sending" className="edit-prompt" onClose={close}>
      <Form {...edit} />
    </Dialog>
  );
}

function Form({ session, prompt, text: original }: Edit) {
  const [text, setText] = useState(original);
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
