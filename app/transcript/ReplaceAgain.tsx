import { useState } from 'react';
import type { PendingPrompt, Session } from 'throughline';
import { useStore } from 'throughline/react';
import { count, textOf } from '../format.ts';
import { Dialog } from '../ui/Dialog.tsx';
import { Problem } from '../ui/Problem.tsx';
import { useAction } from '../ui/useAction.ts';

/** Aims a refused replacement at the conversation as it is now, once the user has seen what goes. */
export function ReplaceAgain({ session, prompt }: { session: Session; prompt: PendingPrompt }) {
  const { rows } = useStore(session);
  const [open, setOpen] = useState(false);
  const { run, error } = useAction();
  const replaces = prompt.replaces?.rowId;
  const start = rows.findIndex(({ id }) => id === replaces);
  if (start < 0) return null;
  const doomed = rows.slice(start);

  return (
    <>
      <button className="small" onClick={() => setOpen(true)}>
        Replace…
      </button>
      {open && (
        <Dialog title="Replace what has come since?" onClose={() => setOpen(false)}>
          <div className="dialog-body">
            <p>
              This deletes {count(doomed.length, 'message')} on every device: these prompts, and
              their answers.
            </p>
            <ul className="doomed">
              {doomed
                .filter(({ role }) => role === 'user')
                .map(({ id, parts }) => (
                  <li key={id} dir="auto">
                    {textOf(parts).slice(0, 200) || 'A prompt without text'}
                  </li>
                ))}
            </ul>
            <Problem>{error}</Problem>
            <button
              className="danger"
              // The dialog opens under the pointer in the middle of a double click.
              onClick={({ detail }) =>
                detail < 2 && run(() => session.retry(prompt.id, { replaces }))
              }
            >
              Delete them and send
            </button>
          </div>
        </Dialog>
      )}
    </>
  );
}
