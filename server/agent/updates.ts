import * as v from 'valibot';

const text = v.string();

const Content = v.variant('type', [
  v.object({ type: v.literal('text'), text }),
  v.object({ type: v.picklist(['image', 'audio']), data: text, mimeType: text }),
  v.object({ type: v.literal('resource_link'), uri: text, name: text }),
  v.object({ type: v.literal('resource'), resource: v.object({ uri: text }) }),
]);

/** What the protocol requires of the updates that carry a reply. */
const REQUIRED = new Map<string, v.GenericSchema>([
  ['agent_message_chunk', v.object({ content: Content })],
  ['agent_thought_chunk', v.object({ content: Content })],
  ['tool_call', v.object({ toolCallId: text, title: text })],
  ['tool_call_update', v.object({ toolCallId: text })],
]);

const Update = v.object({
  method: v.literal('session/update'),
  params: v.object({ update: v.object({ sessionUpdate: text }) }),
});

/** The SDK drops such a piece of a reply before any handler sees it, and keeps its schemas private. */
export function isBrokenUpdate(message: unknown): boolean {
  if (!v.is(Update, message)) return false;
  const { update } = message.params;
  return !v.is(REQUIRED.get(update.sessionUpdate) ?? v.unknown(), update);
}
