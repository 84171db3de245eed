import { openDB } from 'idb';
import { connect } from 'throughline';
import { useChat } from 'throughline/ai-sdk';
import { useSessions, useStatus } from 'throughline/react';
import { databaseName, RECORDS } from '../../../src/shared/stored/keys.ts';
import { startProbe, transcript, until } from './probe.ts';

const sync = connect({
  account: 'bench',
  params: { adapter: location.search.slice(1) },
  worker: ({ name }) =>
    new SharedWorker(new URL('./throughline.worker.ts', import.meta.url), { type: 'module', name }),
});
sync.sessions.subscribe(() => {});
const status = sync.status.getSnapshot;

startProbe({
  Chat: function Chat({ id }) {
    // So that a change in either counts as a render.
    useSessions(sync);
    useStatus(sync);
    return transcript(useChat(sync, id));
  },
  load: () => ({}),
  begin: (id) => void sync.create({ id, options: { new: true } }),
  ready: () => until(() => sync.sessions.getSnapshot().phase === 'live'),
  async goOffline() {
    dispatchEvent(new Event('offline'));
    await until(() => status().connection === 'offline');
  },
  async recordsInCache() {
    const db = await openDB(databaseName('cache', 'bench'));
    return db.count(RECORDS).finally(() => db.close());
  },
  untilUnsent: () => until(() => status().unsent > 0),
  returnToView: () => document.dispatchEvent(new Event('visibilitychange')),
});
