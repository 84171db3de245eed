// Fills the disk of the folder that it is given with one session's prompts, and deletes that session.
import { createHost, SINGLE_USER, sqlite } from '../../server/index.ts';

const store = sqlite(process.argv[2]);
const host = await createHost({
  store,
  agent: () => 'ok',
  authenticate: SINGLE_USER,
  onError() {},
});
host.start();
const outcome = (work) =>
  work.then(
    () => 'done',
    ({ message }) => message,
  );
const send = (user) => outcome(host.send({ user, sessionId: 's', text: 'x'.repeat(2 ** 21) }));

for (const user of ['ann', 'bob']) await host.create({ user, sessionId: 's' });
let refusal = 'done';
while (refusal === 'done') refusal = await send('ann');
const deletion = await outcome(host.delete({ user: 'ann', sessionId: 's' }));
console.log(JSON.stringify({ refusal, deletion, afterwards: await send('bob') }));
process.exit();
