import type { AbstractChat, ChatStatus, UIMessage } from 'ai';
import { useMemo } from 'react';
import type { SessionSnapshot } from '../../shared/snapshots.ts';
import type { Session, Sync } from '../api.ts';
import { useStore } from '../react/index.ts';
import { Chat } from './chat.ts';
import { unsupported } from './prompt.ts';

type Action =
  | 'sendMessage'
  | 'regenerate'
  | 'stop'
  | 'resumeStream'
  | 'clearError'
  | 'addToolApprovalResponse'
  | 'addToolOutput';

export interface UseChatHelpers<Message extends UIMessage = UIMessage>
  extends
    Pick<AbstractChat<Message>, Action>,
    Pick<SessionSnapshot, 'phase' | 'hasOlder' | 'pending' | 'requests'> {
  readonly id: string;
  /** The newest page, any older ones that were loaded, and then the prompts in `pending`. */
  readonly messages: Message[];
  readonly status: ChatStatus;
  readonly error: Error | undefined;
  readonly setMessages: (messages: Message[] | ((messages: Message[]) => Message[])) => void;
  readonly loadOlder: Session['loadOlder'];
  /** For what the SDK has no word for, such as retrying a prompt or answering a question. */
  readonly session: Session;
}

const STATELESS = {
  /** There is nothing to resume: a session is followed for as long as it is shown. */
  resumeStream: async (): Promise<void> => {},
  setMessages: (): never => {
    throw unsupported('set the messages', 'the Host owns the history');
  },
  addToolOutput: (): never => {
    throw unsupported("add a tool's output", 'a turn outlives the page, so tools run on the Host');
  },
};

/** The AI SDK's `useChat`, on the session with this id. It stays open while the component shows. */
export function useChat<Message extends UIMessage = UIMessage>(
  sync: Sync,
  id: string,
): UseChatHelpers<Message> {
  const chat = useMemo(() => new Chat(sync, id), [sync, id]);
  const { messages, status, error, session: shown } = useStore(chat);
  const { session, sendMessage, regenerate, stop, clearError, addToolApprovalResponse } = chat;
  const { phase, hasOlder, pending, requests } = shown;
  return {
    ...STATELESS,
    id,
    messages: messages as Message[],
    status,
    error,
    sendMessage,
    regenerate,
    stop,
    clearError,
    addToolApprovalResponse,
    phase,
    hasOlder,
    loadOlder: chat.loadOlder,
    pending,
    requests,
    session,
  };
}
