// An ordinary chat in the SDK's own style. The build decides whose hook `the-hook` is.
import {
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses as approved,
  lastAssistantMessageIsCompleteWithToolCalls as answered,
} from 'ai';
import { StrictMode, useState } from 'react';
import { createRoot } from 'react-dom/client';
import { useTheChat } from 'the-hook';

/** What the callbacks were told, across reloads. */
function note(...entry) {
  sessionStorage.told = JSON.stringify([...JSON.parse(sessionStorage.told ?? '[]'), entry]);
}

// The first id that is made after a click is the message's, whichever hook makes more.
let made = 0;
const generateId = () => `message-${sessionStorage.clicks}-${made++}`;
addEventListener(
  'click',
  () => {
    sessionStorage.clicks = Number(sessionStorage.clicks ?? 0) + 1;
    made = 0;
  },
  true,
);

const STATUS = { type: 'data-status', data: 'working', transient: true };
const CARD = { type: 'data-card', id: 'card', data: { lines: 2 } };
const LINK = { type: 'file', mediaType: 'application/x-note', url: 'data:,linked', filename: 'a' };

function Chat({ id, initial }) {
  const [text, setText] = useState('');
  const [automatic, setAutomatic] = useState(true);
  const chat = useTheChat(id, {
    messages: initial,
    generateId,
    sendAutomaticallyWhen: (state) => automatic && (approved(state) || answered(state)),
    onData: (part) => note('data', part),
    onError: (error) => note('error', error.message),
    onFinish: ({ message, messages, ...outcome }) =>
      note('finish', message.parts.length, messages.length, outcome),
    onToolCall({ toolCall }) {
      if (toolCall.toolName !== 'locate') return;
      note('tool', toolCall);
      const { toolCallId } = toolCall;
      void chat.addToolOutput({ tool: 'locate', toolCallId, output: { lat: 59.9 } });
    },
  });
  const { messages, status, error, sendMessage, regenerate, setMessages, stop } = chat;
  const body = { model: 'small' };
  const prompt = messages.findLast(({ role }) => role === 'user');
  const actions = {
    Send: ({ files }) => sendMessage({ text, files: files.files }, { body }),
    'Send with all': () =>
      sendMessage(
        { parts: [{ type: 'text', text }, LINK, CARD], metadata: { mood: 'calm 🌍' } },
        { body: { ...body, data: [STATUS] }, metadata: { from: 'button' } },
      ),
    'Go on': () => sendMessage(undefined, { body: { model: 'manual' } }),
    Edit: () => sendMessage({ text, messageId: prompt.id }, { body }),
    'Edit in place': () => {
      const edited = { ...prompt, parts: [{ type: 'text', text }] };
      setMessages((all) => [...all.slice(0, all.indexOf(prompt)), edited]);
      return regenerate();
    },
    Regenerate: () => regenerate({ body: { model: 'large' } }),
    'Regenerate by id': () => regenerate({ messageId: messages.at(-1).id }),
    Stop: () => stop().then(() => setMessages((all) => all)),
  };
  const respond = ({ id }, allowed) =>
    chat.addToolApprovalResponse({ id, approved: allowed, reason: 'Why not', options: { body } });

  return (
    <form onSubmit={(event) => event.preventDefault()}>
      {messages.map(({ id, role, parts, metadata }) => (
        <article key={id}>
          {id} {role} {JSON.stringify(metadata)}
          {parts.map((part, index) => (
            <p key={index}>
              {part.type} {part.text ?? part.filename}
              {isToolUIPart(part) && `${part.state} ${JSON.stringify(part.output)}`}
              {part.state === 'approval-requested' && (
                <>
                  <button onClick={() => respond(part.approval, true)}>Allow</button>
                  <button onClick={() => respond(part.approval, false)}>Deny</button>
                </>
              )}
            </p>
          ))}
        </article>
      ))}
      <p role="status">{status}</p>
      {error && <p role="alert">{error.message}</p>}
      <input aria-label="Prompt" value={text} onChange={(event) => setText(event.target.value)} />
      <input aria-label="Files" name="files" type="file" />
      <input
        aria-label="Automatic"
        type="checkbox"
        checked={automatic}
        onChange={(event) => setAutomatic(event.target.checked)}
      />
      {Object.entries(actions).map(([name, act]) => (
        <button key={name} onClick={({ target }) => void act(target.form.elements)}>
          {name}
        </button>
      ))}
    </form>
  );
}

const id = 'chat é';
const response = await fetch(`/api/chats/${encodeURIComponent(id)}`);
createRoot(document.body.appendChild(document.createElement('main'))).render(
  <StrictMode>
    <Chat id={id} initial={response.ok ? await response.json() : []} />
  </StrictMode>,
);
