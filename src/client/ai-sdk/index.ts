import type { UIMessage } from 'ai';
import { useEffect, useInsertionEffect, useMemo, useState, useSyncExternalStore } from 'react';
import { ignore } from '../../shared/async.ts';
import { check } from '../../shared/errors.ts';
import type { SessionSnapshot } from '../../shared/snapshots.ts';
import type { Sync } from '../api.ts';
import { Chat, type ChatSnapshot } from './chat.ts';
import { type ChatOptions, unsupported } from './options.ts';

export * from './vanilla.ts';

const MEMBERS = [
  'id',
  'session',
  'sendMessage',
  'regenerate',
  'stop',
  'resumeStream',
  'setMessages',
  'clearError',
  'addToolApprovalResponse',
  'addToolOutput',
  'addToolResult',
  'experimental_removeQueuedMessage',
  'experimental_sendQueuedMessageNow',
  'loadOlder',
] as const;

export interface UseChatHelpers<Message extends UIMessage = UIMessage>
  extends
    Pick<Chat<Message>, (typeof MEMBERS)[number]>,
    Omit<ChatSnapshot<Message>, 'session'>,
    Pick<SessionSnapshot, 'phase' | 'hasOlder' | 'pending' | 'requests'> {}

/** The AI SDK's `useChat`, on the session with this id. It stays open while the component shows. */
export function useChat<Message extends UIMessage = UIMessage>(
  sync: Sync,
  id?: string,
  options?: ChatOptions<Message>,
): UseChatHelpers<Message>;
/** Shows a `Chat` that several components share. */
export function useChat<Message extends UIMessage = UIMessage>(shared: {
  readonly chat: Chat<Message>;
  readonly resume?: boolean;
}): UseChatHelpers<Message>;
export function useChat(
  from: Sync | { readonly chat: Chat },
  id?: string,
  options?: ChatOptions,
): UseChatHelpers {
  const source = 'chat' in Object(from) ? sharedIn(from as { chat: Chat }) : (from as Sync);
  const chat = useMemo(() => {
    if (source instanceof Chat) return source;
    check(typeof source?.session === 'function', 'Call `useChat(sync, id, options)`.');
    return new Chat(source, id, options);
    // oxlint-disable-next-line react-hooks/exhaustive-deps -- New options are handed over below.
  }, [source, id]);
  // Before any other effect, since a child's may already send.
  useInsertionEffect(() => {
    if (chat !== source) chat.setOptions(options ?? {});
  });

  const { session, ...shown } = useSnapshot(chat);
  const { phase, hasOlder, pending, requests } = session;
  const members = Object.fromEntries(MEMBERS.map((name) => [name, chat[name]]));
  return { ...members, ...shown, phase, hasOlder, pending, requests } as UseChatHelpers;
}

function sharedIn({ chat, ...others }: { readonly chat: Chat }): Chat {
  const name = Object.keys(others).find((key) => key !== 'resume');
  if (name) throw unsupported(`take \`${name}\` beside \`chat\``, 'give it to `new Chat`');
  return chat;
}

/**
 * An external store's update is rendered at once and restarts any transition, so no navigation
 * would get through while a reply streams. An update of state waits its turn.
 */
function useSnapshot(chat: Chat): ChatSnapshot {
  const [told, setTold] = useState<{ chat: Chat; snapshot: ChatSnapshot }>();
  const hydrating = useSyncExternalStore(
    subscribeToNothing,
    () => false,
    () => true,
  );
  useEffect(() => {
    const show = (): void => setTold({ chat, snapshot: chat.getSnapshot() });
    const stop = chat.subscribe(show);
    show();
    return stop;
  }, [chat]);
  if (told?.chat === chat) return told.snapshot;
  const snapshot = chat.getSnapshot();
  if (!hydrating) return snapshot;
  // The server had no store, and another component may have opened this session already.
  return { ...snapshot, messages: chat.initialMessages, status: 'ready', error: undefined };
}

function subscribeToNothing(): () => void {
  return ignore;
}
