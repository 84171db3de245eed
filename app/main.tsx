import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import './ui/theme.css';
import './ui/controls.css';
import { App } from './frame/App.tsx';
import { RequireSignIn } from './frame/SignIn.tsx';
import { checkHost } from './host.ts';
import { shell, sync } from './sync.ts';
import { copyAsWritten } from './text/copy.ts';
import { keepFocus } from './ui/focus.ts';

const RECHECK_MS = 10_000;

const { dataset } = document.documentElement;
dataset.build = import.meta.env.VITE_BUILD_LABEL ?? '';
dataset.shell = shell.getSnapshot().state;
shell.subscribe(() => (dataset.shell = shell.getSnapshot().state));

// The server may have been started again, in front of another Host.
let failure: string | undefined;
sync.status.subscribe(() => {
  const code = sync.status.getSnapshot().error?.code;
  if (code !== failure) void checkHost();
  failure = code;
});
void checkHost();
// A login that expires while the network is down changes no error.
setInterval(() => failure && !document.hidden && void checkHost(), RECHECK_MS);

keepFocus();
document.addEventListener('copy', copyAsWritten);

createRoot(document.getElementById('root')!).render(
  <StrictMode>
    <RequireSignIn>
      <App />
    </RequireSignIn>
  </StrictMode>,
);
