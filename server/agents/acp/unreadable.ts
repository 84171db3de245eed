import type * as acp from '@agentclientprotocol/sdk';
import * as v from 'valibot';

const text = v.string();
const present = v.nonNullish(v.unknown());

const Content = v.variant('type', [
  v.object({ type: v.literal('text'), text }),
  v.object({ type: v.picklist(['image', 'audio']), data: text, mimeType: text }),
  v.object({ type: v.literal('resource_link'), uri: text, name: text }),
  v.object({
    type: v.literal('resource'),
    resource: v.union([v.object({ uri: text, text }), v.object({ uri: text, blob: text })]),
  }),
]);

/** What the protocol requires of each kind of update. */
const REQUIRED = new Map<string, v.GenericSchema>(
  Object.entries({
    user_message_chunk: v.object({ content: Content }),
    agent_message_chunk: v.object({ content: Content }),
    agent_thought_chunk: v.object({ content: Content }),
    tool_call: v.object({ toolCallId: text, title: text }),
    tool_call_update: v.object({ toolCallId: text }),
    plan: v.object({ entries: present }),
    available_commands_update: v.object({ availableCommands: present }),
    current_mode_update: v.object({ currentModeId: text }),
    config_option_update: v.object({ configOptions: present }),
    session_info_update: v.unknown(),
    usage_update: v.object({ used: v.number(), size: v.number() }),
    notice: v.object({ severity: text, title: v.pipe(text, v.nonEmpty()) }),
    // An agent may send these only to a client that asks for them, which this one does not.
    plan_update: v.never(),
    plan_removed: v.never(),
    compaction_update: v.never(),
    compaction_summary_chunk: v.never(),
    subagent_update: v.never(),
    session_message: v.never(),
    session_message_chunk: v.never(),
  } satisfies Record<acp.SessionUpdate['sessionUpdate'], v.GenericSchema>),
);

const Update = v.object({
  method: v.literal('session/update'),
  params: v.object({ sessionId: text, update: v.object({ sessionUpdate: text }) }),
});

/** The SDK drops such an update before any handler sees it, and keeps its schemas private. */
export function isUnreadableUpdate<Message>(
  message: Message,
): message is Message & v.InferOutput<typeof Update> {
  if (!v.is(Update, message)) return false;
  const { update } = message.params;
  return !v.is(REQUIRED.get(update.sessionUpdate) ?? v.never(), update);
}
