import { expect, test } from '../support/fixtures.ts';
import { untilStored } from '../support/storage.ts';

test('with the server stopped and the browser restarted, all loads, and a prompt runs once later', async ({
  profile,
  host,
}) => {
  const before = await profile.open();
  const sessions = [];
  for (const text of ['In the first session', 'In the second: 你好, مرحبا 👩🏽‍💻']) {
    const id = await before.newSession();
    await before.turn(text);
    sessions.push({ id, transcript: await before.equalsHost(host, id) });
    await untilStored(before.page, id, `You said: ${text}`);
  }
  await before.shellReady();

  await host.kill();
  await profile.restart();
  const tab = await profile.open();
  await tab.offline();
  for (const { id, transcript } of sessions) {
    await expect(tab.listRow(id)).toHaveAttribute('data-blank', 'false');
    await tab.select(id);
    await tab.phase('cached');
    expect(await tab.transcript()).toEqual(transcript);
  }
  await tab.send('Typed with no server');
  await expect(tab.pending).toHaveAttribute('data-pending', 'waiting');

  // The prompt outlives the browser too, and a deep link loads offline.
  const { id } = sessions[1];
  await profile.restart();
  const tabs = [await profile.open(id), await profile.open(id)];
  for (const each of tabs) await expect(each.pending).toContainText('Typed with no server');

  await host.restart();
  await expect(tabs[0].row('You said: Typed with no server')).toBeVisible();
  await tabs[1].turn('With the server back');
  expect(await host.runs('Typed with no server')).toBe(1);
  for (const each of tabs) {
    expect(await each.equalsHost(host, id)).toHaveLength(6);
    await expect(each.pending).toHaveCount(0);
  }
});
