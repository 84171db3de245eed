import { type ReactNode, useEffect, useRef } from 'react';
import { useStatus, useStore } from 'throughline/react';
import { cannotKeepSignIn } from '../cookie.ts';
import { LOGIN_URL, loginExpired } from '../host.ts';
import { linkRefused, signIn, sync, USED_LINK } from '../sync.ts';
import { focusFirst } from '../ui/focus.ts';
import { Problem } from '../ui/Problem.tsx';
import { useAction } from '../ui/useAction.ts';
import { Connection } from './Connection.tsx';
import { locked } from './locked.ts';
import { SignOutButton } from './SignOut.tsx';
import './sign-in.css';

/** While the Host refuses, the form is all there is, so a token cannot be typed into a prompt. */
export function RequireSignIn({ children }: { children: ReactNode }) {
  const status = useStatus(sync);
  const atProxy = useStore(loginExpired);
  if (!useStore(locked)) return children;
  return (
    <main className="sign-in-screen">
      <h1>Sign in to Throughline</h1>
      {atProxy ? (
        <p>
          Your login has expired. <a href={LOGIN_URL}>Log in again</a>
        </p>
      ) : (
        <TokenForm refused={status.connection === 'needs-auth'} />
      )}
      <footer>
        <Connection status={status} />
        {status.connection === 'offline' && (
          <button className="quiet small" onClick={() => locked.set(false)}>
            Continue offline
          </button>
        )}
        <SignOutButton />
      </footer>
    </main>
  );
}

function TokenForm({ refused }: { refused: boolean }) {
  const field = useRef<HTMLInputElement>(null);
  const { run, busy, error } = useAction();
  const tokenOnly = useStore(cannotKeepSignIn);
  const badLink = useStore(linkRefused) && !tokenOnly;
  useEffect(() => {
    if (refused) focusFirst([field.current]);
  }, [refused]);

  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        // After a refusal, typing replaces what was refused.
        field.current?.select();
        run(() => signIn(field.current?.value ?? ''));
      }}
    >
      <p>
        {tokenOnly
          ? 'This browser cannot keep a sign-in, since its storage fails. Enter the server’s token.'
          : 'Open the newest sign-in link that the server has printed, or enter that link or its token.'}{' '}
        Your prompts wait until then.
      </p>
      <label>
        Token or password
        <input ref={field} type="password" autoComplete="current-password" required />
      </label>
      <button className="primary">{busy ? 'Signing in…' : 'Sign in'}</button>
      <Problem>{error ?? (badLink ? USED_LINK : '')}</Problem>
    </form>
  );
}
