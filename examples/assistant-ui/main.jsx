import {
  AssistantRuntimeProvider,
  ComposerPrimitive,
  MessagePrimitive,
  ThreadPrimitive,
} from '@assistant-ui/react';
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { connect } from 'throughline';
import { useStatus } from 'throughline/react';
import { useThroughlineRuntime } from './runtime.js';

const sync = connect({
  account: 'example',
  worker: ({ name }) =>
    new SharedWorker(new URL('./sync.worker.js', import.meta.url), { type: 'module', name }),
  fallback: () => new Worker(new URL('./sync.worker.js', import.meta.url), { type: 'module' }),
});

const tools = { Fallback: ({ toolName }) => <p>Tool: {toolName}</p> };

function Message({ className }) {
  return (
    <MessagePrimitive.Root className={className}>
      <MessagePrimitive.Parts components={{ tools }} />
    </MessagePrimitive.Root>
  );
}

const messages = { UserMessage: () => <Message className="user" />, AssistantMessage: Message };

function Chat({ id }) {
  return (
    <AssistantRuntimeProvider runtime={useThroughlineRuntime(sync, id)}>
      <p role="status">{useStatus(sync).connection}</p>
      <ThreadPrimitive.Root>
        <ThreadPrimitive.Viewport role="log">
          <ThreadPrimitive.Messages components={messages} />
        </ThreadPrimitive.Viewport>
        <ComposerPrimitive.Root>
          <ComposerPrimitive.Input aria-label="Prompt" autoFocus />
          <ComposerPrimitive.Send>Send</ComposerPrimitive.Send>
          <ComposerPrimitive.Cancel>Stop</ComposerPrimitive.Cancel>
        </ComposerPrimitive.Root>
      </ThreadPrimitive.Root>
    </AssistantRuntimeProvider>
  );
}

location.hash ||= await sync.create();
createRoot(document.getElementById('root')).render(
  <StrictMode>
    <Chat id={location.hash.slice(1)} />
  </StrictMode>,
);
