import { type ReactNode, useEffect, useRef } from 'react';
import { useStatus, useStore } from 'throughline/react';
import { cannotKeepSignIn } from '../cookie.ts';
import { LOGIN_URL, loginExpired } from '../host.ts';
import { signIn, sync } from '../sync.ts';
import { Problem } from '../ui/Problem.tsx';
import { useAction } from '../ui/useAction.ts';
import { Connection } from './Connection.tsx';
import { SignOutButton } from './SignOut.tsx';
import './sign-in.css';

/** While the Host refuses, the form is all there is, so a token cannot be typed into a prompt. */
export function RequireSignIn({ children }: { children: ReactNode }) {
  const status = useStatus(sync);
  const atProxy = useStore(loginExpired);
  const ended = status.tab === 'outdated' || status.tab === 'signed-out';
  if (status.connection !== 'needs-auth' || ended) return children;
  return (
    <main className="sign-in-screen">
      <h1>Sign in to Throughline</h1>
      {atProxy ? (
        <p>
          Your login has expired. <a href={LOGIN_URL}>Log in again</a>
        </p>
      ) : (
        <TokenForm />
      )}
      <footer>
        <Connection status={status} />
        <SignOutButton />
      </footer>
    </main>
  );
}

function TokenForm() {
  const field = useRef<HTMLInputElement>(null);
  const { run, busy, error } = useAction();
  const tokenOnly = useStore(cannotKeepSignIn);
  useEffect(() => field.current?.focus(), []);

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
          : 'Open the newest sign-in link that the server has printed, or enter its token.'}{' '}
        Your prompts wait until then.
      </p>
      <label>
        Token or password
        <input ref={field} type="password" autoComplete="current-password" required />
      </label>
      <button className="primary">{busy ? 'Signing in…' : 'Sign in'}</button>
      <Problem>{error}</Problem>
    </form>
  );
}
