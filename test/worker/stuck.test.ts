// Ways in which a prompt could be lost, run twice, or wait where the user cannot reach it.
import { expect, test } from 'vitest';
import { opened } from '../support/browser.ts';

test.each(['is missing', 'keeps failing'])(
  'a prompt whose row shows is not unsent, and holds up no other, when the lookup %s',
  async (lookup) => {
    const { browser, host, tab, session } = await opened(undefined, {
      host: { provisionalRows: true, lookup: lookup !== 'is missing' },
    });
    host.echo((await browser.outcome(session.send('one'))).id, 1);
    for (let count = 0; count < 5; count++) host.hold('lookup').fail('host-error');
    host.emit({ type: 'break' });
    await browser.wait(5000);
    await browser.outcome(session.send('two'));
    expect([host.sent, tab.status.getSnapshot().unsent]).toEqual([['one', 'two'], 0]);
  },
);
