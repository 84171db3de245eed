import {
  countSockets,
  eventually,
  expect,
  hostHas,
  stopUnseen,
  test,
  turns,
} from './support/fixtures.ts';

test('a socket that goes silent is noticed and replaced, and the running state repaired @shared-only', async ({
  host,
  network,
  openTab,
}) => {
  const tab = await openTab();
  const opened = countSockets(network);
  await tab.streamEndlessly();
  network.blackHole();
  await stopUnseen(host, tab);
  await tab.shows({ running: true });

  // The socket that lost bytes stays open and silent. Only a new one gets through.
  network.up();

  await tab.equalsHost(host);
  expect((await tab.report()).connectionEvents).toMatchObject([
    { state: 'online' },
    { state: 'offline', error: { code: 'timeout' } },
    { state: 'online' },
  ]);
  expect(opened()).toBe(1);
});

test('a clean close with code 1000 in mid-turn is followed by a reconnect', async ({
  host,
  network,
  openTab,
}) => {
  const tab = await openTab();
  const opened = countSockets(network);
  await tab.send('/permission');
  await tab.shows({ running: true, requests: [{}] });

  await host.closeSockets(1000);

  await eventually(opened).toBe(1);
  await tab.online();
  await tab.run(() => {
    const [{ id }] = session.getSnapshot().requests;
    return session.answer(id, { type: 'permission', optionId: 'allow' });
  });
  await tab.showsRow('Allowed');
  await tab.equalsHost(host);
});

test('a prompt that the Host accepts, whose reply is lost with the worker, runs once', async ({
  host,
  openTab,
  owner,
}) => {
  const tab = await openTab();
  const { sends } = await host.counts();
  await host.holdTurns();
  await host.loseSendReply();
  await tab.send('Exactly once');
  await hostHas(host, { sends: sends + 1 });
  await tab.shows({ pending: [{ state: 'sending' }] });

  await owner.kill();

  await tab.shows({ phase: 'live', pending: [{ state: 'queued' }] });
  await host.releaseTurns();
  await tab.turn('And the next');
  await tab.shows({ texts: turns(['Exactly once', 'And the next']), pending: [] });
  expect(await host.runs('Exactly once')).toBe(1);
});

const ORDERS = {
  'before the reply': { before: 'holdSendReplies', state: 'sending', after: 'releaseSendReplies' },
  'after the reply': { state: 'queued' },
  alone: { before: 'loseSendReply', state: 'sending', after: 'closeSockets' },
};

for (const [order, { before, state, after }] of Object.entries(ORDERS)) {
  test(`an echo that comes ${order} makes one row, which never remounts @shared-only`, async ({
    host,
    id,
    open,
    deploy,
  }) => {
    await deploy('app', 'a');
    const app = await open(id);
    await app.phase('live');
    await host.holdTurns();
    if (before) await host[before]();
    const { sends } = await host.counts();
    await app.log.evaluate((log) => {
      window.mounted = new Set();
      new MutationObserver(() => {
        for (const text of log.querySelectorAll('[data-text]')) {
          if (text.textContent === 'Echo me')
            mounted.add(text.closest('[data-pending], [data-row-id]'));
        }
      }).observe(log, { subtree: true, childList: true, attributes: true });
    });

    await app.send('Echo me');
    await hostHas(host, { sends: sends + 1 });
    await expect(app.pending).toHaveAttribute('data-pending', state);
    await host.releaseTurns();
    await expect(app.row('You said: Echo me')).toBeVisible();
    await expect(app.pending).toHaveCount(0);
    if (after) await host[after]();
    await app.turn('Next');

    await expect(app.row('Echo me')).toHaveCount(1);
    await expect(app.pending).toHaveCount(0);
    const connected = await app.page.evaluate(() => [...mounted].map((row) => row.isConnected));
    expect(connected).toEqual([true]);
    expect(await host.runs('Echo me')).toBe(1);
  });
}
