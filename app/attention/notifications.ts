import { titleOf } from '../format.ts';
import { readLocal, writeLocal } from '../local.ts';
import { ownName } from '../root.ts';
import { navigate, sessionPath } from '../router.tsx';
import { createStore } from '../store.ts';
import { onSignOut, sync } from '../sync.ts';
import { type News, newsOf, type Notice } from './news.ts';

const WISH_KEY = ownName('throughline-app:notify');

export const canNotify = 'Notification' in window && 'serviceWorker' in navigator;

const isOn = (): boolean =>
  canNotify && Notification.permission === 'granted' && readLocal(WISH_KEY) !== undefined;

export const notifying = createStore(isOn());

export async function setNotifying(on: boolean): Promise<void> {
  if (on && (await Notification.requestPermission()) !== 'granted') {
    throw new Error('The browser blocks notifications. Allow them in its settings for this site.');
  }
  writeLocal(WISH_KEY, on ? 'yes' : '');
  notifying.set(isOn());
}

/** By session, as the Host last gave it. Offline nothing runs, which does not mean that it finished. */
let known = new Map<string, News | undefined>();

async function tell(): Promise<void> {
  if (!isOn()) return known.clear();
  const { phase, rows } = sync.sessions.getSnapshot();
  if (phase !== 'live' && phase !== 'cached') return;
  const now = new Map(rows.map((row) => [row.id, newsOf(row)]));
  const before = known;
  const current = phase === 'live' && sync.status.getSnapshot().connection === 'online';
  if (current) known = now;

  const registration = await navigator.serviceWorker.ready;
  for (const row of current ? rows : []) {
    const news = now.get(row.id);
    if (!news || !before.has(row.id) || before.get(row.id) === news) continue;
    const notice: Notice = { type: 'NOTIFY', sessionId: row.id, news, title: titleOf(row) };
    registration.active?.postMessage(notice);
  }
  await withdraw(({ news, sessionId }) => {
    // The list may have moved on while the browser was asked, and the notification with it.
    const row = sync.sessions.getSnapshot().rows.find(({ id }) => id === sessionId);
    return !row || newsOf(row) !== news;
  });
}

async function withdraw(isStale: (notice: Notice) => boolean): Promise<void> {
  const registration = await navigator.serviceWorker.ready;
  for (const notification of await registration.getNotifications()) {
    if (isStale(notification.data as Notice)) notification.close();
  }
}

if (canNotify) {
  for (const store of [sync.sessions, sync.status, notifying]) store.subscribe(() => void tell());
  addEventListener('storage', ({ key }) => key === WISH_KEY && notifying.set(isOn()));
  navigator.serviceWorker.addEventListener('message', ({ data }) => {
    if (data?.type === 'OPEN') navigate(sessionPath(data.sessionId));
  });
  onSignOut(() => void withdraw(() => true));
}
