// How many round trips a user waits for.
import { setTimeout as pause } from 'node:timers/promises';
import { ROUND_TRIP_MS } from './link.ts';
import { median, OURS, ROUNDS } from './rig.ts';

/** The least that a person takes to write a prompt. */
const TYPING_MS = 1000;

/** Work only adds to the link's delay, so what is left over is no round trip. */
const trips = (ms) => Math.floor(ms / ROUND_TRIP_MS);

async function send(tab, ...prompt) {
  const ms = await tab.call('send', ...prompt);
  await tab.call('replyEnded');
  return ms;
}

/** In a chat of its own, since a route is sent the whole history with each prompt. */
const sendLarge =
  (first, size) =>
  async ({ tab }, round) => {
    await tab.call('open', `chat-${first + round}`);
    await pause(TYPING_MS);
    return send(tab, `large ${round}`, size);
  };

/** Runs in the worker. Resolves the time at which a write that has `text` is committed. */
function committed(text) {
  const { prototype } = IDBObjectStore;
  const put = Reflect.get(prototype, 'put');
  return new Promise((resolve) => {
    prototype.put = function (record, key) {
      if (JSON.stringify(record).includes(text)) {
        prototype.put = put;
        this.transaction.addEventListener('complete', () => resolve(Date.now()));
      }
      return put.call(this, record, key);
    };
  });
}

/** `time` resolves ms. Catching up has stored the twenty newest chats, and no others. */
const WAITS = [
  {
    label: 'Opening a stored chat',
    most: 0,
    time: ({ tab }, round) => tab.call('open', `chat-${round}`),
  },
  {
    label: 'Opening a chat that is not stored',
    most: 1,
    time: ({ tab }, round) => tab.call('open', `chat-${50 + round}`),
  },
  {
    label: 'Sending, to the first word',
    most: 1,
    time: ({ tab }, round) => pause(TYPING_MS).then(() => send(tab, `typed ${round}`)),
  },
  {
    label: 'Sending as a reply ends',
    most: 1,
    time: ({ tab }, round) => send(tab, `hasty ${round}`),
  },
  {
    label: 'A new chat, to its first word',
    most: 1,
    async time({ tab }, round) {
      await tab.call('openNew', `typed-${round}`);
      await pause(TYPING_MS);
      return send(tab, `first ${round}`);
    },
  },
  {
    label: 'The same, opened and sent at once',
    most: 1,
    async time({ tab }, round) {
      const ms = await tab.call('openNewAndSend', `new-${round}`);
      await tab.call('replyEnded');
      return ms;
    },
  },
  { label: 'A prompt with a 200 KB image', most: 2, time: sendLarge(3, { images: 1 }) },
  { label: 'A prompt with five', most: 2, time: sendLarge(6, { images: 5 }) },
  { label: 'A prompt with 1 MB of text', most: 2, time: sendLarge(9, { length: 1_000_000 }) },
  {
    label: "A reconnect, to a waiting prompt's first word",
    most: 2,
    oursOnly: true,
    async time({ tab, server: { link } }, round) {
      await tab.call('open', `chat-${12 + round}`);
      link.cut();
      await tab.call('goOffline');
      await tab.call('post', `waited ${round}`);
      await tab.call('untilUnsent');
      link.isDown = false;
      const ms = await tab.call('reconnect', `waited ${round}`);
      await tab.call('replyEnded');
      return ms;
    },
  },
  {
    label: 'The news of an unseen turn, to its reply on disk',
    most: 1,
    oursOnly: true,
    async time(entrant, round) {
      const { tab, server, name } = entrant;
      await entrant.untilQuiet();
      const worker = await entrant.worker();
      const stored = worker.evaluate(`(${committed.toString()})('Re: unseen ${round}')`);
      await server.answerElsewhere(`chat-${15 + round}`, `unseen ${round}`);
      // A route has to be asked.
      if (name === 'chatRoute') await Promise.all([server.nextNews(), tab.call('returnToView')]);
      const newsAt = Date.now() + ROUND_TRIP_MS / 2;
      const ms = (await stored) - newsAt;
      await worker.detach();
      return Math.max(0, ms);
    },
  },
  {
    label: 'A new visit, to what arrived meanwhile',
    most: 2,
    async time(entrant, round) {
      await entrant.untilQuiet();
      await entrant.leave(entrant.tab);
      await entrant.server.answerElsewhere('chat-0', `meanwhile ${round}`);
      entrant.tab = await entrant.load();
      return entrant.tab.call('visit', 'chat-0', `meanwhile ${round}`);
    },
  },
];

async function timeAll(contender) {
  const entrant = { ...contender, tab: await contender.settledTab() };
  const medians = [];
  for (const wait of WAITS) {
    const figures = [];
    const rounds = wait.oursOnly && entrant.name === 'sdk' ? 0 : ROUNDS;
    while (figures.length < rounds) figures.push(await wait.time(entrant, figures.length));
    medians.push(median(figures));
  }
  return medians;
}

export async function waits(rig) {
  const all = {};
  for (const name of ['sdk', ...OURS]) all[name] = await rig.enter(name, 100, timeAll);
  const cell = (ms) => (ms === undefined ? '' : `${trips(ms)} (${Math.round(ms)} ms)`);
  return WAITS.map(({ label, most }, index) => ({
    label,
    cells: Object.fromEntries(Object.keys(all).map((name) => [name, cell(all[name][index])])),
    target: most === 0 ? 'none' : `≤ ${most}`,
    missed: OURS.filter((name) => trips(all[name][index]) > most),
  }));
}
