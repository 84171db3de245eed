'use client';
import { useChat } from '@ai-sdk/react';
import {
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
} from 'ai';
import { useRouter } from 'next/navigation';
import { useState } from 'react';
import { upload } from '../lib/upload.js';
import { Message } from './message.jsx';

export function Chat({ id, initialMessages }) {
  const router = useRouter();
  const [model, setModel] = useState('plain');
  const chat = useChat({
    id,
    messages: initialMessages,
    resume: true,
    transport: new DefaultChatTransport({ api: '/api/chat' }),
    sendAutomaticallyWhen: (state) =>
      lastAssistantMessageIsCompleteWithToolCalls(state) ||
      lastAssistantMessageIsCompleteWithApprovalResponses(state),
    onToolCall({ toolCall: { toolName, toolCallId } }) {
      if (toolName !== 'timeZone') return;
      const output = `You are on ${Intl.DateTimeFormat().resolvedOptions().timeZone} time.`;
      void chat.addToolOutput({ tool: toolName, toolCallId, output, options });
    },
    onData({ type }) {
      if (type === 'data-title') router.refresh();
    },
  });
  const options = { body: { model } };
  const busy = chat.status === 'submitted' || chat.status === 'streaming';
  const respond = (answer) => chat.addToolApprovalResponse({ ...answer, options });

  async function send(form) {
    const images = form.getAll('images').filter(({ size }) => size > 0);
    const files = await Promise.all(
      images.map(async (image) => ({
        type: 'file',
        mediaType: image.type,
        filename: image.name,
        url: await upload(image),
      })),
    );
    void chat.sendMessage({ text: form.get('text'), files }, options);
  }

  return (
    <main>
      <div role="log">
        <div>
          {chat.messages.map((message) => (
            <Message key={message.id} message={message} respond={respond} />
          ))}
          {chat.messages.length > 0 && !busy && (
            <button onClick={() => void chat.regenerate(options)}>Regenerate</button>
          )}
        </div>
      </div>
      {chat.error && <p role="alert">{chat.error.message}</p>}
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void send(new FormData(event.target));
          event.target.reset();
        }}
      >
        <input
          name="text"
          aria-label="Prompt"
          placeholder="Try “book a table”, “my time zone” or “a story”"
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
        <button
          disabled={!busy}
          onClick={() => void fetch(`/api/chat/${id}/stop`, { method: 'POST' })}
        >
          Stop
        </button>
      </footer>
    </main>
  );
}
