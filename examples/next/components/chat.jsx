import {
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
} from 'ai';
import { useState } from 'react';
import { useChat } from 'throughline/ai-sdk';
import { sync } from '../lib/sync.js';
import { Message } from './message.jsx';

export function Chat({ id, initialMessages }) {
  const [model, setModel] = useState('plain');
  const chat = useChat(sync, id, {
    messages: initialMessages,
    sendAutomaticallyWhen: (state) =>
      lastAssistantMessageIsCompleteWithToolCalls(state) ||
      lastAssistantMessageIsCompleteWithApprovalResponses(state),
    onToolCall({ toolCall: { toolName, toolCallId } }) {
      if (toolName !== 'timeZone') return;
      const output = `You are on ${Intl.DateTimeFormat().resolvedOptions().timeZone} time.`;
      void chat.addToolOutput({ tool: toolName, toolCallId, output, options });
    },
    onData({ type }) {
      // If this fails, the next poll shows the title.
      if (type === 'data-title') sync.refresh().catch(() => {});
    },
  });
  const options = { body: { model } };
  const busy = chat.status === 'submitted' || chat.status === 'streaming';
  const isAny = (...states) => chat.pending.some(({ state }) => states.includes(state));
  const respond = (answer) => chat.addToolApprovalResponse({ ...answer, options });

  function send(event) {
    event.preventDefault();
    const { text, images } = event.target.elements;
    void chat.sendMessage({ text: text.value, files: images.files }, options);
    event.target.reset();
  }

  return (
    <main>
      <div role="log">
        <div>
          {chat.messages.map((message) => (
            <Message key={message.id} message={message} respond={respond} />
          ))}
          {isAny('waiting', 'sending') && !busy && <p className="waiting">Waiting to be sent</p>}
          {chat.messages.length > 0 && chat.pending.length === 0 && !busy && (
            <button onClick={() => void chat.regenerate(options)}>Regenerate</button>
          )}
        </div>
      </div>
      {chat.error && (
        <p role="alert">
          {chat.error.message}{' '}
          {isAny('uncertain', 'rejected', 'lost') && (
            <button onClick={() => void chat.regenerate(options)}>Retry</button>
          )}
        </p>
      )}
      <form onSubmit={send}>
        <input
          name="text"
          aria-label="Prompt"
          placeholder="Try “book”, “time zone” or “story”"
          autoComplete="off"
          required
          autoFocus
        />
        <button disabled={busy}>Send</button>
        <input type="file" name="images" aria-label="Images" accept="image/*" multiple />
      </form>
      <footer>
        <select aria-label="Model" value={model} onChange={({ target }) => setModel(target.value)}>
          <option>plain</option>
          <option>loud</option>
        </select>
        <button disabled={!busy} onClick={() => void chat.stop()}>
          Stop
        </button>
      </footer>
    </main>
  );
}
