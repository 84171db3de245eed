import type { SessionListRow } from 'throughline';
import { titleOf } from '../format.ts';
import { readLocal, writeLocal } from '../local.ts';
import { ownName } from '../root.ts';
import { navigate, sessionPath } from '../router.tsx';
import { createStore } from '../store.ts';
import { onSignOut, sync } from '../sync.ts';
import { isStillTrue, newsOf, type Notice } from './news.ts';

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

/** The list as the Host last gave it. Offline nothing runs, which does not mean that it finished. */
let known = new Map<string, SessionListRow>();

async function tell(): Promise<void> {
  const { phase, rows } = sync.sessions.getSnapshot();
  if (phase !== 'live' || sync.status.getSnapshot().connection !== 'online') return;
  const before = known;
  known = new Map(isOn() ? rows.map((row) => [row.id, row]) : []);
  if (!isOn()) return;

  const registration = await navigator.serviceWorker.ready;
  for (const row of rows) {
    const news = newsOf(before.get(row.id), row);
    if (!news) continue;
    const notice: Notice = { type: 'NOTIFY', sessionId: row.id, news, title: titleOf(row) };
    registration.active?.postMessage(notice);
  }
  await withdraw(({ news, sessionId }) => !isStillTrue(news, known.get(sessionId)));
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
