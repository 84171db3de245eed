import type { Wrappers } from './wrapping.ts';

/** Each safeguard, and the wrappers that take it out. */
export const safeguards: Record<string, Wrappers> = {
  "replaying the list's journal": {
    'Manager.applyBaseline': (apply) =>
      function (baseline) {
        return apply.call(this, baseline, []);
      },
  },
  "replaying a page's journal": {
    'History.hear': (hear) =>
      function (event) {
        this.$journal.record = () => {};
        return hear.call(this, event);
      },
  },
  'joining only ranges that meet': {
    join: (join) => (spans) => {
      const runs = join(spans);
      const rows = runs.flatMap((run) => run.rows);
      return runs.length > 1 ? [{ from: runs[0].from, until: runs.at(-1).until, rows }] : runs;
    },
  },
  'extending the head only when fresh': {
    withEvent: (withEvent) => (ranges, event) => ({
      ...withEvent({ ...ranges, live: true }, event),
      live: ranges.live,
    }),
  },
  're-reading what is shown after a break': {
    'Wants.set': (set) =>
      function (_shown, stored) {
        return set.call(this, [], stored);
      },
  },
  'trusting only what the Host vouches for': {
    fetchLatest:
      (fetchLatest) =>
      async (...request) => ({
        ...(await fetchLatest(...request)),
        vouchedUntil: '~',
      }),
  },
  'heeding a token only once the newest rows are read': {
    'Follower.$hear': (hear) =>
      function (event) {
        if (event.type === 'token') this.$checkpoint = event.token;
        return hear.call(this, event);
      },
  },
  'letting the higher version win': { newer: () => (_known, incoming) => incoming },
  'dropping the rows of another history': { disagrees: () => () => false },
  'keeping a window where it jumped': {
    settled: (settled) => (window, ranges) => settled({ ...window, pinned: false }, ranges),
  },
  'naming the row past a gap': { beyondOlder: () => () => ({ type: 'nothing' }) },
  'deriving whole from the ranges': {
    'Replica.want': (want) =>
      function (shown) {
        Object.defineProperty(this, 'whole', { value: true, configurable: true });
        return want.call(this, shown, false);
      },
  },
  'catching up on a changed session': { 'Manager.hasCaughtUp': () => () => true },
  'storing how far a session has caught up': {
    'Manager.stored': (stored) =>
      function (id) {
        const record = stored.call(this, id);
        return record && { ...record, marks: { ...record.marks, caughtUp: undefined } };
      },
  },
  'erasing stored sessions that the list lacks': { 'CatchUp.$sortOut': () => () => {} },
  'noticing a turn that ended while away': {
    callsForReading: (calls) => (before, after) => calls(before, after, false),
  },
  'marking only what was shown as read': { 'ResidentSession.hasShownAll': () => () => true },
  'sharing read marks': { 'MarkSharer.share': () => () => {} },
  "counting a kept session's files": { filesIn: () => () => [] },
  'heeding a page only if its follow works': {
    'Follower.$readBehind': (read) =>
      function (attempt, subscribing) {
        subscribing.catch(() => {});
        return read.call(this, attempt, Promise.resolve());
      },
  },
  'engagement by acceptance': { 'Manager.accepted': () => () => {} },
  'storing summaries as the Host sent them': {
    'Manager.stored': (stored) =>
      function (id) {
        const record = stored.call(this, id);
        const blank = record?.summary.blank && !this.$engaged.has(id);
        return record && { ...record, summary: { ...record.summary, blank } };
      },
  },
  'checking the epoch in every write': { 'OwnedDatabase.$checkEpoch': () => () => {} },
  'committing the attempt before sending': {
    'Operations.commit': (commit) =>
      async function (entry, next) {
        if (next?.state !== 'sending') return commit.call(this, entry, next);
        this.note(entry, next);
        return true;
      },
  },
  'resending only where the Host deduplicates': {
    'Courier.$lookUp': (lookUp) =>
      function (entry, channel) {
        const { record } = entry;
        if (record.route)
          entry.record = { ...record, route: { ...record.route, deduplicates: true } };
        return lookUp.call(this, entry, channel);
      },
  },
  'resending only on the first route': {
    'Courier.$resend': (resend) =>
      async function (entry, channel) {
        return resend.call(this, entry, channel, await channel.connection.route(channel.ref()));
      },
  },
  'receipts for prompts that have left': {
    'OutboxStore.add': () =>
      function (operation, files) {
        return this.replace({ id: 'none', parts: [] }, operation, files).then(() => true);
      },
  },
  'keeping a prompt until its row is durable': {
    'Dispatcher.echoed': (echoed) =>
      function (...news) {
        this.$provisionalRows = false;
        return echoed.apply(this, news);
      },
  },
  'holding prompts behind one that needs the user': { blocksThoseBehind: () => () => false },
  'holding a prompt that is being edited': { 'Outbox.hold': () => async () => {} },
  'asking the Host to withdraw a queued prompt': {
    'Outbox.discard': (discard) =>
      async function (sessionId, id) {
        const entry = this.operations.get(sessionId, id);
        if (entry?.record.state !== 'queued') return discard.call(this, sessionId, id);
        return this.operations.note(entry, undefined);
      },
  },
  'uploading a file before its prompt': { 'Uploads.next': () => async () => false },
  'taking errands in order': {
    nextStep: (nextStep) => (lane, follow) => {
      const renames = lane.filter(({ record }) => record.kind === 'rename');
      const reversed = lane.map((entry) =>
        entry.record.kind === 'rename' ? renames.pop() : entry,
      );
      return nextStep(reversed, follow);
    },
  },
  'showing a refused errand': { refusedIn: () => () => undefined },
  'staying until what waits has left': { waitingIn: () => () => [] },
  'naming the turn that a stop is for': {
    'ResidentSession.stop': (stop) =>
      function (connection) {
        return stop.call(this, connection, undefined);
      },
  },
  'checking who has answered': {
    'AccountStores.answered': (answered) =>
      function (identity) {
        return answered.call(this, this.identityOf(this.initial) ?? identity);
      },
  },
  "filing a prompt under its tab's identity": {
    'Tab.$storeOf': () =>
      async function () {
        return this.$account.engine.store;
      },
  },
  'asking afresh who answers': { 'IdentityCheck.start': () => () => {} },
  "holding a page's prompts until it is known who answers": {
    'IdentityCheck.start': (start) =>
      function () {
        start.call(this);
        this.pending = undefined;
      },
  },
  "keeping a retried replacement's aim": {
    'Outbox.retry': (retry) =>
      function (input) {
        const aim = this.operations.get(input.sessionId, input.promptId)?.record.replaces;
        const seen = this.dispatcher.destination
          ?.followed(input.sessionId)
          ?.freshRows()
          .at(-1)?.key;
        const moved = aim && seen && input.replaces === undefined;
        return retry.call(this, moved ? { ...input, replaces: { ...aim, seen } } : input);
      },
  },
  'a store saying whose it is': { sign: () => async () => {} },
  'a pair of databases for each identity': { forIdentity: () => (name) => name },
  'clearing a tab when another identity answers': { 'Stores.$clear': () => () => {} },
  'patching away a field that has gone': {
    apply: (apply) => (before, patch) =>
      apply(before, patch.keys ? { keys: patch.keys.filter(([, change]) => change) } : patch),
  },
};
