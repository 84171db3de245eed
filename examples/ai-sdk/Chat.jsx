// A component for the AI SDK's own hook, but for the import of `useChat` and its arguments.
import { getToolName, isToolUIPart } from 'ai';
import { useState } from 'react';
import { useChat } from 'throughline/ai-sdk';

export function Chat({ sync, id }) {
  const chat = useChat(sync, id);
  const { messages, status, error, sendMessage, regenerate, stop, addToolApprovalResponse } = chat;
  const [editedId, setEditedId] = useState();
  const [text, setText] = useState('');
  const busy = status === 'submitted' || status === 'streaming';

  function submit(event) {
    event.preventDefault();
    const { files } = event.target.elements;
    void sendMessage({ text, files: files.files, messageId: editedId });
    files.value = '';
    setText('');
    setEditedId(undefined);
  }

  function editLast() {
    const { id, parts } = messages.findLast(({ role }) => role === 'user');
    setEditedId(id);
    setText(parts.map((part) => part.text).join(''));
  }

  return (
    <>
      <div role="log">
        {messages.map(({ id, role, parts }) => (
          <article key={id} className={role}>
            {parts.map((part, index) => (
              <Part key={index} part={part} respond={addToolApprovalResponse} />
            ))}
          </article>
        ))}
      </div>
      {messages.length > 0 && !busy && (
        <p>
          <button onClick={() => void regenerate()}>Regenerate</button>{' '}
          <button onClick={editLast}>Edit my last message</button>
        </p>
      )}
      {error && <p role="alert">{error.message}</p>}
      <form onSubmit={submit}>
        <input
          aria-label="Prompt"
          placeholder="Try “book a table” or “tell a story”"
          value={text}
          onChange={(event) => setText(event.target.value)}
          autoFocus
        />
        <input type="file" name="files" aria-label="Images" accept="image/*" multiple />
        <button disabled={busy || !text.trim()}>Send</button>
        <button type="button" disabled={!busy} onClick={() => stop()}>
          Stop
        </button>
      </form>
    </>
  );
}

function Part({ part, respond }) {
  if (part.type === 'text') return <p>{part.text}</p>;
  if (part.type === 'file') return <img src={part.url} alt={part.filename} height={80} />;
  if (!isToolUIPart(part)) return null;
  return (
    <fieldset>
      <legend>{getToolName(part)}</legend>
      <code>{JSON.stringify(part.input)}</code>{' '}
      {part.state === 'approval-requested' && (
        <>
          <button onClick={() => respond({ id: part.approval.id, approved: true })}>Allow</button>
          <button onClick={() => respond({ id: part.approval.id, approved: false })}>Deny</button>
        </>
      )}
      {part.state === 'output-available' && <code>→ {JSON.stringify(part.output)}</code>}
      {part.state === 'output-error' && part.errorText}
      {part.state === 'output-denied' && 'Denied'}
    </fieldset>
  );
}
