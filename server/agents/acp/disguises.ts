import type * as acp from '@agentclientprotocol/sdk';

/** Gemini CLI announces a new mode among its words, and a retry among its thoughts. */
export function undisguised(update: acp.SessionUpdate): acp.SessionUpdate {
  const kind = update.sessionUpdate;
  if (kind !== 'agent_message_chunk' && kind !== 'agent_thought_chunk') return update;
  const text = update.content.type === 'text' ? update.content.text : '';
  const currentModeId = /^\[MODE_UPDATE\] (\w+)$/.exec(text)?.[1];
  if (currentModeId) return { sessionUpdate: 'current_mode_update', currentModeId };
  const isRetry = kind === 'agent_thought_chunk' && /^\[Retry \d+\/\d+\] /.test(text);
  return isRetry ? { sessionUpdate: 'notice', severity: 'warning', title: text } : update;
}
