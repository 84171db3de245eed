import { useState } from 'react';
import { ThroughlineError } from 'throughline';
import { LIST_PATH } from '../router.tsx';
import { sync } from '../sync.ts';
import { Dialog } from '../ui/Dialog.tsx';
import { Icon } from '../ui/Icon.tsx';
import { Problem } from '../ui/Problem.tsx';
import { useAction } from '../ui/useAction.ts';

export function SignOutButton() {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button className="quiet small" onClick={() => setOpen(true)}>
        <Icon name="leave" /> Sign out
      </button>
      {open && (
        <Dialog title="Sign out?" onClose={() => setOpen(false)}>
          <Confirmation />
        </Dialog>
      )}
    </>
  );
}

function Confirmation() {
  const [hasUnsent, setHasUnsent] = useState(false);
  const { run, error } = useAction();

  async function signOut(): Promise<void> {
    try {
      await sync.signOut({ discardUnsent: hasUnsent });
    } catch (cause) {
      if (!(cause instanceof ThroughlineError && cause.code === 'unsent-prompts')) throw cause;
      setHasUnsent(true);
    }
  }

  return (
    <div className="dialog-body">
      <p>
        This erases the stored sessions and your drafts from this browser, in every tab. The Host
        keeps its copy.
      </p>
      <Problem>
        {hasUnsent ? 'Some prompts have not reached the Host. Signing out discards them.' : ''}
      </Problem>
      <Problem>{error}</Problem>
      <button
        className="danger"
        // The second half of a double click must not confirm what the first has only just asked.
        onClick={(event) => event.detail < 2 && run(signOut)}
      >
        {hasUnsent ? 'Discard and sign out' : 'Sign out and erase'}
      </button>
    </div>
  );
}

export function SignedOut() {
  return (
    <main className="empty signed-out">
      <img src="icon.svg" alt="" width={56} height={56} />
      <h1>
        <span role="status" data-tab="signed-out">
          Signed out
        </span>
      </h1>
      <p>Your sessions and drafts have been erased from this browser.</p>
      <button className="primary" onClick={() => location.assign(LIST_PATH)}>
        Start again
      </button>
    </main>
  );
}
