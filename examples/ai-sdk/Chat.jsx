// A component for the AI SDK's own hook, but for the import of `useChat` and its arguments.
import { convertFileListToFileUIParts, getToolName, isToolUIPart } from 'ai';
import { useState } from 'react';
import { useChat } from 'throughline/ai-sdk';

export function Chat({ sync, id }) {
  const chat = useChat(sync, id);
  const { messages, status, error, sendMessage, regenerate, stop, addToolApprovalResponse } = chat;
  const [editedId, setEditedId] = useState();
  const [text, setText] = useState('');
  const edited = messages.find(({ id }) => id === editedId);
  const busy = status === 'submitted' || status === 'streaming';

  async function submit(event) {
    event.preventDefault();
    const picker = event.target.elements.files;
    const kept = edited?.parts.filter(({ type }) => type === 'file') ?? [];
    const reading = convertFileListToFileUIParts(picker.files);
    picker.value = '';
    edit(undefined);
    await sendMessage({ text, files: [...kept, ...(await reading)], messageId: edited?.id });
  }

  /** Without a message, it ends the edit. */
  function edit(message) {
    setEditedId(message?.id);
    setText(message?.parts.map((part) => part.text).join('') ?? '');
  }

  return (
    <div onClickCapture={ignoreSecondClick}>
      <div role="log">
        {messages.map(({ id, role, parts }) => (
          <article key={id} className={role}>
            {parts.map((part, index) => (
              <Part key={index} part={part} respond={addToolApprovalResponse} />
            ))}
          </article>
        ))}
      </div>
      {messages.length > 0 && !busy && !edited && (
        <p>
          <button onClick={() => void regenerate()}>Regenerate</button>{' '}
          <button onClick={() => edit(messages.findLast(({ role }) => role === 'user'))}>
            Edit my last message
          </button>
        </p>
      )}
      {error && <p role="alert">{error.message}</p>}
      {edited && (
        <p>
          Editing your message. Sending keeps its images, and replaces all that follows it.{' '}
          <button onClick={() => edit(undefined)}>Cancel</button>
        </p>
      )}
      <form onSubmit={(event) => void submit(event)}>
        <input
          key={editedId}
          onKeyDown={({ key }) => key === 'Escape' && edited && edit(undefined)}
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
    </div>
  );
}

/** The second click of two would repeat the first, or hit whichever button has taken its place. */
function ignoreSecondClick(event) {
  if (event.detail > 1) event.stopPropagation();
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
