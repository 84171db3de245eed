/**
 * The `prepareSendMessagesRequest` of a page whose route keeps the history itself. To go on after
 * a tool call, it posts the whole history. This file can be bundled for a browser.
 */
export function lastMessageOnly({ id, messages, trigger, messageId, body }) {
  const message = messages.at(-1);
  const content = message.role === 'user' ? { message } : { messages };
  return { body: { ...body, id, ...content, trigger, messageId } };
}
