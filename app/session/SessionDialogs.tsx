import { useState } from 'react';
import type { Session, SessionSnapshot } from 'throughline';
import { count, titleOf } from '../format.ts';
import { LIST_PATH, navigate } from '../router.tsx';
import { Dialog } from '../ui/Dialog.tsx';
import { Problem } from '../ui/Problem.tsx';
import { useAction } from '../ui/useAction.ts';

interface Props {
  session: Session;
  snapshot: SessionSnapshot;
  onClose: () => void;
}

export function RenameDialog({ session, snapshot, onClose }: Props) {
  const [title, setTitle] = useState(snapshot.title ?? '');
  const { run, error } = useAction();
  return (
    <Dialog title="Rename session" onClose={onClose}>
      <form
        className="dialog-body"
        onSubmit={(event) => {
          event.preventDefault();
          if (title.trim()) run(() => session.rename(title.trim()).then(onClose));
        }}
      >
        <input
          type="text"
          aria-label="Title"
          dir="auto"
          data-autofocus
          value={title}
          onFocus={({ target }) => target.select()}
          onChange={({ target }) => setTitle(target.value)}
        />
        <Problem>{error && `Not renamed. ${error}`}</Problem>
        <button className="primary" aria-disabled={!title.trim()}>
          Save
        </button>
      </form>
    </Dialog>
  );
}

export function DeleteDialog({ session, snapshot, onClose }: Props) {
  const { run, error } = useAction();
  const unsent = snapshot.pending.filter(({ state }) => !['accepted', 'queued'].includes(state));
  const remove = (): Promise<void> => session.delete().then(() => navigate(LIST_PATH));
  return (
    <Dialog title="Delete session?" onClose={onClose}>
      <div className="dialog-body">
        <p>
          This deletes “<bdi>{titleOf(snapshot, snapshot.pending)}</bdi>” from the Host, for every
          device. It cannot be undone.
        </p>
        <Problem>
          {unsent.length > 0 ? `It also discards ${count(unsent.length, 'unsent prompt')}.` : ''}
        </Problem>
        <Problem>{error && `Not deleted. ${error}`}</Problem>
        <button
          className="danger"
          // The dialog opens under the pointer in the middle of a double click.
          onClick={({ detail }) => detail < 2 && run(remove)}
        >
          Delete session
        </button>
      </div>
    </Dialog>
  );
}
