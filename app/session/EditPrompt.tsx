import { useEffect, useState } from 'react';
import type { Part, PendingPrompt, PromptPart, Row, Session } from 'throughline';
import { useStore } from 'throughline/react';
import { Shelf } from '../composer/shelf.ts';
import { messageOf, textOf } from '../format.ts';
import { locked } from '../frame/locked.ts';
import { scope } from '../identity.ts';
import { createStore } from '../store.ts';
import { Dialog } from '../ui/Dialog.tsx';
import { Icon } from '../ui/Icon.tsx';
import { Problem } from '../ui/Problem.tsx';
import { PromptField } from '../ui/PromptField.tsx';
import { useAction } from '../ui/useAction.ts';

interface Edit {
  readonly session: Session;
  readonly title: string;
  readonly warning?: string;
  readonly original: string;
  readonly text: string;
  /** The parts besides the text that go with it. */
  readonly others: readonly PromptPart[];
  /** Keeps the text until it is sent, as it does a draft. */
  readonly shelf: Shelf;
  readonly send: (parts: PromptPart[]) => Promise<unknown>;
  /** Keeps a pending prompt from leaving. It resolves the function that lets go. */
  readonly hold?: ReturnType<Session['hold']>;
}

const editing = createStore<Edit | undefined>(undefined);

function begin(
  session: Session,
  { renderKey, parts }: Row | PendingPrompt,
  how: Pick<Edit, 'title' | 'warning' | 'send' | 'hold'>,
): void {
  close();
  const shelf = new Shelf(scope.getSnapshot().keys + JSON.stringify([session.id, renderKey]));
  const original = textOf(parts);
  const others = promptPartsOf(parts).filter(({ type }) => type !== 'text');
  editing.set({ ...how, session, shelf, original, others, text: shelf.open()?.text ?? original });
}

export function editPending(session: Session, prompt: PendingPrompt): void {
  begin(session, prompt, {
    title: 'Edit before sending',
    send: (edit) => session.retry(prompt.id, { edit }),
    hold: session.hold(prompt.id),
  });
}

export function editSent(session: Session, row: Row): void {
  begin(session, row, {
    title: 'Edit and send again',
    warning:
      'This replaces the prompt and all that follows it. What tools have done is not undone.',
    send: (edit) => session.send(edit, { replaces: row.id }),
  });
}

function close(): void {
  const edit = editing.getSnapshot();
  // The form has shown why a hold failed, and a prompt that is not released shows as held.
  edit?.hold?.then((release) => release()).catch(() => {});
  if (edit) editing.set(undefined);
}

// When the sign-in form or another Host takes the screen, the user has not given up: the hold stays.
function leave(): void {
  if (locked.getSnapshot()) editing.set(undefined);
  else close();
}
scope.subscribe(() => editing.set(undefined));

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
  useEffect(() => leave, []);
  if (edit?.session.id !== session.id) return null;
  return (
    <Dialog title={edit.title} className="edit-prompt" onClose={close}>
      <Form edit={edit} onSend={onSend} />
    </Dialog>
  );
}

function Form({ edit, onSend }: { edit: Edit; onSend: () => void }) {
  const { original, text, others, shelf, hold, warning } = edit;
  const { run, error } = useAction();
  const [unheld, setUnheld] = useState<string>();
  useEffect(() => void hold?.catch((cause: unknown) => setUnheld(messageOf(cause))), [hold]);

  const edited: PromptPart[] = text.trim() ? [{ type: 'text', text }, ...others] : [...others];

  function type(next: string): void {
    shelf.save({ text: next === original ? '' : next, files: [] });
    editing.set({ ...edit, text: next });
  }

  function send(): void {
    if (edited.length === 0) return;
    run(async () => {
      await edit.send(edited);
      shelf.removeSent({ text, files: [] });
      close();
      onSend();
    });
  }

  return (
    <div className="dialog-body">
      <PromptField
        aria-label="New text"
        data-autofocus
        value={text}
        onChange={(event) => type(event.target.value)}
        onEnter={send}
      />
      <div className="actions">
        {others.map(
          (part, index) =>
            part.type === 'file' && (
              <button
                key={index}
                className="small"
                aria-label={`Remove ${part.name ?? 'file'}`}
                onClick={({ detail }) =>
                  detail < 2 && editing.set({ ...edit, others: others.toSpliced(index, 1) })
                }
              >
                <bdi>{part.name ?? 'File'}</bdi> <Icon name="close" />
              </button>
            ),
        )}
        <button
          className="quiet small"
          aria-disabled={text === original}
          onClick={() => type(original)}
        >
          Restore the original text
        </button>
      </div>
      {warning && <small>{warning}</small>}
      <Problem>{error ?? unheld}</Problem>
      <button className="primary" aria-disabled={edited.length === 0} onClick={send}>
        Save and send
      </button>
    </div>
  );
}
