// What a reply, a visit and an idle minute cost, in bytes, script time and requests.
import { setTimeout as pause } from 'node:timers/promises';
import { meterDisk } from '../rig/meter.ts';
import { LONG_CHAT, MESSAGES, PIECES } from './chats.ts';
import { median, OURS } from './rig.ts';

export const REPLIES = 5;
const MINUTE_MS = 60_000;
const count = (figure) => Math.round(figure).toLocaleString('en');

/** `figures` has one for each contender that takes part, and `limits` for each that has a target. */
function line(label, unit, figures, target, limits) {
  const cells = Object.entries(figures).map(([name, figure]) => [name, `${count(figure)}${unit}`]);
  const missed = Object.keys(limits).filter((name) => !(figures[name] <= limits[name]));
  return { label, cells: Object.fromEntries(cells), target, missed };
}

const byName = (names, pick) => Object.fromEntries(names.map((name) => [name, pick(name)]));

/** Resolves a function that gives the ms which the target has since spent in scripts and their garbage. */
async function profile(target) {
  if (!target) return () => 0;
  await target.send('Profiler.enable');
  await target.send('Profiler.start');
  return async () => {
    const { nodes, samples, timeDeltas } = (await target.send('Profiler.stop')).profile;
    const isOutside = ({ callFrame }) => ['(idle)', '(program)'].includes(callFrame.functionName);
    const outside = new Set(nodes.filter(isOutside).map(({ id }) => id));
    return samples.reduce((sum, id, at) => sum + (outside.has(id) ? 0 : timeDeltas[at]), 0) / 1000;
  };
}

/** Opens a chat, and resolves its tab and a function that measures one more reply in it. */
async function replier(contender) {
  const { link } = contender.server;
  const tab = await contender.settledTab();
  const worker = contender.name !== 'sdk' && (await contender.worker());
  let prompts = 0;
  await tab.call('open', 'chat-0');

  async function measure() {
    const before = link.bytesDown;
    const [tabMs, workerMs] = [await profile(tab), await profile(worker)];
    await tab.call('post', `long ${prompts++}`);
    await pause(2000);
    await tab.call('replyEnded', 200);
    const [inTab, inWorker] = [await tabMs(), await workerMs()];
    return { bytes: link.bytesDown - before, tab: inTab, both: inTab + inWorker };
  }
  return { name: contender.name, tab, measure };
}

/** The medians, by contender. They take turns, so that a busy spell falls on all alike. */
async function takeTurns(repliers, turns) {
  const rounds = Object.fromEntries(repliers.map(({ name }) => [name, []]));
  for (let turn = 0; turn < turns; turn++) {
    for (const { name, measure } of repliers) rounds[name].push(await measure());
  }
  return byName(Object.keys(rounds), (name) =>
    byName(['bytes', 'tab', 'both'], (key) => median(rounds[name].map((round) => round[key]))),
  );
}

async function measureReplies(repliers) {
  const usual = await takeTurns(repliers, REPLIES);
  const ours = repliers.filter(({ name }) => OURS.includes(name));
  for (const { tab } of ours) {
    await tab.call('renderLastOnly');
    await tab.call('open', 'chat-1');
  }
  const short = await takeTurns(ours, REPLIES);
  for (const { tab } of ours) {
    await tab.call('open', LONG_CHAT.id);
    const loaded = await tab.call('loadAll');
    if (loaded !== LONG_CHAT.messages) throw new Error(`The window has ${loaded} messages.`);
  }
  const long = await takeTurns(ours, REPLIES);
  return byName(Object.keys(usual), (name) => ({
    ...usual[name],
    short: short[name]?.tab,
    long: long[name]?.tab,
  }));
}

export async function reply(rig) {
  const names = ['sdk', ...OURS];
  const enterAll = (entered) =>
    entered.length === names.length
      ? measureReplies(entered)
      : rig.enter(names[entered.length], 3, async (contender) =>
          enterAll([...entered, await replier(contender)]),
        );
  const all = await enterAll([]);
  const of = (key, among = names) => byName(among, (name) => all[name][key]);
  const { sdk } = all;
  const kilobytes = byName(names, (name) => all[name].bytes / 1000);
  return [
    line(`A reply of ${count(PIECES)} pieces, bytes down`, ' KB', kilobytes, 'Host ≤ 0.5 × SDK', {
      embedded: kilobytes.sdk / 2,
    }),
    line(
      "The same, the tab's script time",
      ' ms',
      of('tab'),
      '≤ 0.5 × SDK',
      byName(OURS, () => sdk.tab / 2),
    ),
    line(
      'The same, tab and worker',
      ' ms',
      of('both'),
      '≤ SDK',
      byName(OURS, () => sdk.tab),
    ),
    line(
      `The tab, rendering only the last of ${MESSAGES} messages`,
      ' ms',
      of('short', OURS),
      '',
      {},
    ),
    line(
      `The same, of ${count(LONG_CHAT.messages)}`,
      ' ms',
      of('long', OURS),
      '≤ 1.5 × the above',
      byName(OURS, (name) => 1.5 * all[name].short),
    ),
  ];
}

export async function list(rig) {
  const chats = 20_000;
  const kilobytes = {};
  for (const name of OURS) {
    kilobytes[name] = await rig.enter(name, chats, async (contender) => {
      const { link } = contender.server;
      const first = await contender.settledTab();
      // The list is written behind.
      while ((await first.call('recordsInCache')) < chats) await pause(500);
      // Catching up on the newest chats waits for that, and is no part of a second visit.
      await pause(3000);
      await contender.untilQuiet();
      await contender.leave(first);
      const before = link.bytesDown;
      await contender.settledTab();
      return (link.bytesDown - before) / 1000;
    });
  }
  return [
    line(
      `A new visit to ${count(chats)} unchanged chats`,
      ' KB',
      kilobytes,
      '≤ 10 KB',
      byName(OURS, () => 10),
    ),
  ];
}

async function measureIdle(contender) {
  const { requests } = contender.server;
  const tabs = [await contender.settledTab(), await contender.settledTab()];
  for (const tab of tabs) await tab.call('open', LONG_CHAT.id);
  await contender.untilQuiet();
  await pause(3000);
  const worker = await contender.worker();
  const disk = await meterDisk(worker);

  async function requestsInAMinute(...visibilities) {
    const actual = await Promise.all(tabs.map((tab) => tab.evaluate('document.visibilityState')));
    if (actual.join() !== visibilities.join()) throw new Error(`The tabs are ${actual.join()}.`);
    const before = requests.length;
    await pause(MINUTE_MS);
    return requests.slice(before);
  }

  const rendersBefore = await tabs[1].call('renders');
  const inView = await requestsInAMinute('hidden', 'visible');
  const renders = (await tabs[1].call('renders')) - rendersBefore;
  const { written } = await disk();
  if (!['', `/${LONG_CHAT.id}`].every((path) => inView.includes(`GET /api/chats${path}`))) {
    throw new Error(`The list and the chat were not both polled: ${inView.join(', ')}`);
  }
  await contender.browser.newTab();
  await contender.untilQuiet();
  const hidden = await requestsInAMinute('hidden', 'hidden');
  await worker.detach();
  return { inView: inView.length, hidden: hidden.length, written, renders };
}

export async function idle(rig) {
  const { inView, hidden, written, renders } = await rig.enter('chatRoute', 1000, measureIdle);
  const atMost = (label, figure, most) =>
    line(label, '', { chatRoute: figure }, most > 0 ? `≤ ${most}` : 'none', { chatRoute: most });
  return [
    atMost('Requests in an idle minute, with a chat in view', inView, 6),
    atMost('The same, hidden', hidden, 0),
    atMost('Bytes written by polls of 1,000 chats and 2,000 messages', written, 0),
    atMost('Renders by the same polls', renders, 0),
  ];
}
