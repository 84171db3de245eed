import { useEffect, useState } from 'react';
import type { Part, PendingPrompt, PromptPart, Row, Session } from 'throughline';
import { useStore } from 'throughline/react';
import { count, messageOf, textOf } from '../format.ts';
import { scope } from '../identity.ts';
import { createStore } from '../store.ts';
import { sync } from '../sync.ts';
import { Dialog } from '../ui/Dialog.tsx';
import { Problem } from '../ui/Problem.tsx';
import { PromptField } from '../ui/PromptField.tsx';
import { useAction } from '../ui/useAction.ts';

interface Edit {
  readonly session: Session;
  readonly title: string;
  readonly warning?: string;
  readonly parts: readonly Part[];
  /** Once the user has changed it. */
  readonly text?: string;
  readonly send: (parts: PromptPart[]) => Promise<unknown>;
  /** Keeps a pending prompt from leaving. It resolves the function that lets go. */
  readonly hold?: ReturnType<Session['hold']>;
}

const editing = createStore<Edit | undefined>(undefined);

export function editPending(session: Session, { id, parts }: PendingPrompt): void {
  close();
  editing.set({
    session,
    parts,
    title: 'Edit before sending',
    send: (edit) => session.retry(id, { edit }),
    hold: session.hold(id),
  });
}

export function editSent(session: Session, { id, parts }: Row): void {
  close();
  editing.set({
    session,
    parts,
    title: 'Edit and send again',
    warning:
      'This replaces the prompt and all that follows it. What tools have done is not undone.',
    send: (edit) => session.send(edit, { replaces: id }),
  });
}

function close(): void {
  const edit = editing.getSnapshot();
  // The form has shown why a hold failed, and one that cannot be released has ended with its worker.
  edit?.hold?.then((release) => release()).catch(() => {});
  if (edit) editing.set(undefined);
}

/** The sign-in form takes the screen for a while. The edit, and its hold, are there afterwards. */
function closeUnlessSigningIn(): void {
  if (sync.status.getSnapshot().connection !== 'needs-auth') close();
}
scope.subscribe(close);

/** The parts of a prompt's row that can be sent again. */
export const promptPartsOf = (parts: readonly Part[]): PromptPart[] =>
  parts.filter((part): part is PromptPart => /^(text|file)$|^x-/.test(part.type));

interface Props {
  session: Session;
  onSend: () => void;
}

/** Outside the transcript, whose rows leave the page when they scroll away. */
export function EditPrompt({ session, onSend }: Props) {
  const edit = useStore(editing);
  useEffect(() => closeUnlessSigningIn, []);
  if (edit?.session.id !== session.id) return null;
  return (
    <Dialog title={edit.title} className="edit-prompt" onClose={close}>
      <Form edit={edit} onSend={onSend} />
    </Dialog>
  );
}

function Form({ edit, onSend }: { edit: Edit; onSend: () => void }) {
  const { parts, hold, warning, text = textOf(parts) } = edit;
  const { run, error } = useAction();
  const [unheld, setUnheld] = useState<string>();
  useEffect(() => void hold?.catch((cause: unknown) => setUnheld(messageOf(cause))), [hold]);

  const others = promptPartsOf(parts).filter(({ type }) => type !== 'text');
  const files = others.filter(({ type }) => type === 'file').length;
  const edited: PromptPart[] = text.trim() ? [{ type: 'text', text }, ...others] : others;

  function send(): void {
    if (edited.length > 0) run(() => edit.send(edited).then(close).then(onSend));
  }

  return (
    <div className="dialog-body">
      <PromptField
        aria-label="New text"
        data-autofocus
        value={text}
        onChange={(event) => editing.set({ ...edit, text: event.target.value })}
        onEnter={send}
      />
      {(warning || files > 0) && (
        <small>
          {warning} {files > 0 && `It goes with its ${count(files, 'file')}.`}
        </small>
      )}
      <Problem>{error ?? unheld}</Problem>
      <button className="primary" aria-disabled={edited.length === 0} onClick={send}>
        Save and send
      </button>
    </div>
  );
}
