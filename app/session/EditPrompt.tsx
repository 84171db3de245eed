import { useEffect, useState } from 'react';
import type { PendingPrompt, Session } from 'throughline';
import { useStore } from 'throughline/react';
import { messageOf, textOf } from '../format.ts';
import { createStore } from '../store.ts';
import { Dialog } from '../ui/Dialog.tsx';
import { Problem } from '../ui/Problem.tsx';
import { PromptField } from '../ui/PromptField.tsx';
import { useAction } from '../ui/useAction.ts';

interface Edit {
  readonly session: Session;
  readonly prompt: PendingPrompt;
  /** Keeps the prompt from leaving. It resolves the function that lets go. */
  readonly hold: ReturnType<Session['hold']>;
}

const editing = createStore<Edit | undefined>(undefined);

export function editPrompt(session: Session, prompt: PendingPrompt): void {
  close();
  editing.set({ session, prompt, hold: session.hold(prompt.id) });
}

function close(): void {
  const edit = editing.getSnapshot();
  // The form has shown why a hold failed, and one that cannot be released has ended with its worker.
  edit?.hold.then((release) => release()).catch(() => {});
  if (edit) editing.set(undefined);
}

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

function Form({ session, prompt, hold }: Edit) {
  const [text, setText] = useState(textOf(prompt.parts));
  const { run, error } = useAction();
  const [unheld, setUnheld] = useState<string>();
  useEffect(() => void hold.catch((cause: unknown) => setUnheld(messageOf(cause))), [hold]);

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
      <Problem>{error ?? unheld}</Problem>
      <button className="primary" aria-disabled={!text.trim()} onClick={send}>
        Save and send
      </button>
    </div>
  );
}
