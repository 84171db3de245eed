// Starts an agent with no file descriptor to spare, then with a few, and at last with plenty.
// Prints how each attempt ends.
import { closeSync, openSync } from 'node:fs';
import { checkAgent } from '../../server/agents/acp/index.ts';

// Keeps the process alive, as a server's port does.
const alive = setInterval(() => {}, 1000);
const taken = [];
for (const spare of [0, 2, 4, 6, 7, 8, 9, 10, 40]) {
  try {
    for (;;) taken.push(openSync('/dev/null'));
  } catch {
    // None is left.
  }
  for (const descriptor of taken.splice(0, spare)) closeSync(descriptor);
  await checkAgent({ argv: ['true'], cwd: '/' }).catch(({ message }) => console.log(message));
}
clearInterval(alive);
