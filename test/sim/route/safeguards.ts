import type { Wrappers } from '../wrapping.ts';

/** Each safeguard of the chat-route adapter, and the wrappers that take it out. */
export const routeSafeguards: Record<string, Wrappers> = {
  'reading again after a look or a reconnect': {
    'Reading.outdate': () => () => {},
    'Chat.poll': () => async () => {},
  },
  'waiting for that read before posting': {
    'Chat.ensureCurrent': () => async () => {},
    'Sender.send': (send) =>
      function (...given) {
        Object.defineProperty(this.$chat, 'isCurrent', { value: true });
        return send.apply(this, given);
      },
  },
  'posting the whole history': {
    'Runner.post': (post) =>
      function (turns, ...rest) {
        return post.call(this, turns.slice(-50), ...rest);
      },
  },
  'never posting again after a lost reply': {
    'Sender.route': (route) =>
      async function () {
        return { ...(await route.call(this)), deduplicates: true };
      },
  },
  'refusing to replace what was not seen': {
    'Sender.$aim':
      () =>
      ({ rowId }) =>
        Number.parseInt(rowId),
  },
  'showing what the route has yet to save': {
    merge: (merge) => (shown, saved) =>
      merge(
        shown.filter(({ unsaved }) => !unsaved || unsaved.stream === 'open'),
        saved,
        () => true,
      ),
  },
  'giving way to a chat that has gone on': {
    'Chat.$mayBeSaved': () => () => true,
  },
  'hiding a replaced turn until the new one is saved': { replacedBy: () => () => [] },
  'keeping a prompt until the route has saved it': {
    'Sender.$reported': (reported) =>
      function (prompt) {
        return reported.call(this, prompt, 'stored');
      },
  },
  'a break before a removed row returns': {
    'Transcript.$tellRows': (tell) =>
      function (...given) {
        this.$follower?.removed.clear();
        return tell.apply(this, given);
      },
  },
  'not believing a 404 for a listed chat': {
    readMessages:
      (read) =>
      async (...given) =>
        (await read(...given)) ?? [],
  },
};
