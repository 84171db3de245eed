import { useEffect, useRef, useState } from 'react';
import { type Sync, ThroughlineError } from 'throughline';
import { useStore } from 'throughline/react';
import { count } from '../format.ts';
import { LIST_PATH } from '../router.tsx';
import { signOut, signOutProblem, sync } from '../sync.ts';
import { Dialog } from '../ui/Dialog.tsx';
import { Icon } from '../ui/Icon.tsx';
import { Problem } from '../ui/Problem.tsx';
import { useAction } from '../ui/useAction.ts';
import { withOtherKinds } from './other-kinds.ts';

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

/** What has yet to reach a Host, in words. Empty if nothing has. */
function describeUnsent(accounts: Sync[]): string {
  let [prompts, changes] = [0, 0];
  for (const { status } of accounts) {
    const { unsent, unsentElsewhere, unsentChanges } = status.getSnapshot();
    prompts += unsent + unsentElsewhere;
    changes += unsentChanges;
  }
  return [
    prompts > 0 && count(prompts, 'prompt'),
    changes > 0 && `${count(changes, 'change')} to sessions`,
  ]
    .filter(Boolean)
    .join(' and ');
}

/** Erases what every kind of Host has left. Resolves a warning instead, if prompts would be lost. */
function erase(discardUnsent: boolean): Promise<string | undefined> {
  return withOtherKinds(async (others) => {
    const unsent = describeUnsent([sync, ...others]);
    if (unsent && !discardUnsent) {
      return `Signing out discards ${unsent} that no Host has received.`;
    }
    try {
      for (const other of others) await other.signOut({ discardUnsent });
      await signOut({ discardUnsent });
    } catch (cause) {
      if (!(cause instanceof ThroughlineError && cause.code === 'unsent-prompts')) throw cause;
      return 'Some prompts or changes may not have reached their Host. Signing out discards them.';
    }
  });
}

function Confirmation() {
  const [warning, setWarning] = useState<string>();
  const { run, busy, error } = useAction();
  const warningElement = useRef<HTMLParagraphElement>(null);
  // Off the button, so that a second Enter does not confirm what the first has only just asked.
  useEffect(() => warningElement.current?.focus(), [warning]);

  return (
    <div className="dialog-body" aria-busy={busy}>
      <p>
        This erases the stored sessions and your drafts from this browser, in every tab and for
        every Host that has answered at this address. Each Host keeps its copy.
      </p>
      {warning && (
        <p ref={warningElement} className="problem" role="alert" tabIndex={-1}>
          {warning}
        </p>
      )}
      <Problem>{error}</Problem>
      <button
        key={warning}
        className="danger"
        // Nor does the second half of a double click.
        onClick={({ detail }) => detail < 2 && run(() => erase(!!warning).then(setWarning))}
      >
        {warning ? 'Discard and sign out' : 'Sign out and erase'}
      </button>
    </div>
  );
}

export function SignedOut() {
  const problem = useStore(signOutProblem);
  return (
    <main className="empty signed-out">
      <img src="icon.svg" alt="" width={56} height={56} />
      <h1>
        <span role="status" data-tab="signed-out">
          Signed out
        </span>
      </h1>
      {problem ? (
        <Problem>{`${problem} Clear this site’s data in the browser’s settings.`}</Problem>
      ) : (
        <p>Your sessions and drafts have been erased from this browser.</p>
      )}
      <button className="primary" autoFocus onClick={() => location.assign(LIST_PATH)}>
        Start again
      </button>
    </main>
  );
}
