import { useState } from 'react';
import { signIn } from '../sync.ts';
import { Problem } from '../ui/Problem.tsx';
import { useAction } from '../ui/useAction.ts';

/** Sits above the sessions, so that what is stored stays readable. */
export function SignIn() {
  const [secret, setSecret] = useState('');
  const { run, busy, error } = useAction();

  return (
    <form
      className="sign-in"
      onSubmit={(event) => {
        event.preventDefault();
        run(() => signIn(secret));
      }}
    >
      <p>
        <strong>This Host asks who you are.</strong> Prompts wait until you sign in. What you enter
        is never stored.
      </p>
      <label>
        Token or password
        <input
          type="password"
          autoComplete="current-password"
          required
          value={secret}
          onChange={(event) => setSecret(event.target.value)}
        />
      </label>
      <button className="primary">{busy ? 'Signing in…' : 'Sign in'}</button>
      <Problem>{error}</Problem>
    </form>
  );
}
