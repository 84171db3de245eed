// Makes sure that the browser tests have a Chromium.
import { spawnSync } from 'node:child_process';
import which from 'which';
import { findChromium } from '../e2e/support/chromium.js';

const run = (command, ...args) => spawnSync(command, args, { stdio: 'inherit' }).status === 0;

if (!findChromium()) {
  if (process.getuid?.() === 0 && which.sync('apt-get', { nothrow: true })) {
    // Unlike Playwright's download, Debian's package brings the libraries that it needs.
    process.env.DEBIAN_FRONTEND = 'noninteractive';
    if (run('apt-get', 'update'))
      run('apt-get', 'install', '-y', '--no-install-recommends', 'chromium');
  }
  if (!findChromium()) run('npx', 'playwright', 'install', '--no-shell', 'chromium');
  if (!findChromium()) {
    console.error('No Chromium could be installed. Put one on PATH, or name it in CHROMIUM_PATH.');
    process.exit(1);
  }
}
