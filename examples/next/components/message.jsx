import { getToolName, isToolUIPart } from 'ai';

export function Message({ message, respond }) {
  return (
    <article className={message.role} title={message.metadata?.model}>
      {message.parts.map((part, index) => (
        <Part key={index} part={part} respond={respond} />
      ))}
    </article>
  );
}

function Part({ part, respond }) {
  if (part.type === 'text') return <p>{part.text}</p>;
  if (part.type === 'file') return <img src={part.url} alt={part.filename} />;
  if (!isToolUIPart(part)) return null;
  return (
    <fieldset>
      <legend>{getToolName(part)}</legend>
      {part.state === 'approval-requested' ? (
        <>
          <code>{JSON.stringify(part.input)}</code>
          <button onClick={() => respond({ id: part.approval.id, approved: true })}>Allow</button>
          <button onClick={() => respond({ id: part.approval.id, approved: false })}>Deny</button>
        </>
      ) : (
        ({ 'output-available': 'Done', 'output-denied': 'Denied' }[part.state] ??
        part.errorText ??
        'Working…')
      )}
    </fieldset>
  );
}
