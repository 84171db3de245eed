// Kandev's messages as rows.

import * as v from 'valibot';
import type { HostRow, Json, JsonObject, Part, Preview, ToolPart } from '../../../shared/model.ts';
import { placeholder } from '../../../shared/placeholder.ts';
import { text } from './api.ts';
import { epochMs, orderKey, versionOf } from './stamps.ts';

/** Reads anything, so that a message which cannot be shown still keeps its place. */
const KandevMessage = v.object({
  id: text,
  turn_id: text,
  author_type: text,
  type: text,
  content: v.fallback(v.nullish(v.string()), null),
  created_at: text,
  updated_at: text,
});
export type KandevMessage = v.InferOutput<typeof KandevMessage> & { readonly metadata: JsonObject };

const Ids = v.fallback(v.array(v.string()), []);
const Todos = v.fallback(v.array(v.object({ text, done: v.optional(v.unknown()) })), []);
const Attachments = v.fallback(
  v.array(
    v.object({
      attachment_id: text,
      name: text,
      mime_type: text,
      size_bytes: v.optional(v.number()),
    }),
  ),
  [],
);
const Answered = v.object({
  question: v.object({ options: v.array(v.object({ option_id: v.string(), label: v.string() })) }),
  response: v.object({
    selected_options: v.optional(v.array(v.string())),
    custom_text: v.optional(v.string()),
  }),
});

const TOOL_STATES: Readonly<Record<string, ToolPart['state']>> = {
  pending: 'pending',
  complete: 'done',
  completed: 'done',
  error: 'failed',
  failed: 'failed',
  cancelled: 'stopped',
};
const Edit = v.object({
  modify_file: v.object({ file_path: text, mutations: v.array(v.object({ diff: text })) }),
});

/** What a tool's own message does not say. */
export interface Extras {
  readonly ending?: 'denied' | 'stopped';
  /** A shell command's output, and whether it was read for this version of the message. */
  readonly shell?: { readonly text: string; readonly current: boolean };
}

export function readMessage(value: unknown): KandevMessage {
  const fields = objectOf(value);
  return { ...v.parse(KandevMessage, fields), metadata: objectOf(fields.metadata) };
}

export function keyOf({ id, created_at }: KandevMessage): string | undefined {
  return id ? orderKey(created_at, id) : undefined;
}

/** A queued prompt's row has an id of its own, and shows several prompts if Kandev merged them. */
export function promptIdsOf(message: Pick<KandevMessage, 'id' | 'metadata'>): string[] {
  const admitted = v.parse(Ids, message.metadata.queue_admission_ids);
  return admitted.length > 0 ? admitted : [message.id];
}

export function toRow(
  message: KandevMessage,
  key: string,
  streaming = false,
  extras: Extras = {},
): HostRow {
  const stamp = versionOf(message.updated_at);
  const sender = senderOf(message);
  const byUser = message.author_type === 'user';
  const part = partOf(message, extras);
  const files = filesOf(message);
  const progress = [!streaming, extras.ending, extras.shell?.current].filter(Boolean).length;
  return {
    id: message.id,
    key,
    // Kandev does not stamp a row again when its text is complete, nor for its extras.
    ...(stamp && { version: `${stamp} ${progress}` }),
    role: byUser ? 'user' : part.type === 'notice' ? 'system' : 'agent',
    parts: files.length > 0 && !message.content ? files : [part, ...files],
    time: epochMs(message.created_at),
    ...(streaming && { streaming }),
    ...(sender && { sender }),
    ...(byUser && { promptId: promptIdsOf(message)[0] }),
  };
}

function filesOf({ metadata }: KandevMessage): Part[] {
  return v.parse(Attachments, metadata.attachments).map((file) => ({
    type: 'file',
    name: file.name,
    mediaType: file.mime_type,
    ...(file.size_bytes !== undefined && { size: file.size_bytes }),
    ...(file.attachment_id && { ref: file.attachment_id }),
  }));
}

function senderOf(message: KandevMessage): HostRow['sender'] {
  const sessionId = field(message, 'sender_session_id');
  if (!sessionId && !field(message, 'sender_task_id')) return undefined;
  const name = titleOf(field(message, 'sender_task_title'), field(message, 'sender_session_name'));
  return { name: name || 'Another session', ...(sessionId && { sessionId }) };
}

/** A session is known by its task's title, and among its siblings by its own name. */
export function titleOf(task: string, session: string): string {
  return [task, session].filter(Boolean).join(' · ');
}

function partOf(message: KandevMessage, extras: Extras): Part {
  const { type, content } = message;
  if (content == null || !keyOf(message)) return placeholder('malformed');
  if (type.startsWith('tool_')) return toolOf(message, content, extras);
  switch (type) {
    case '':
    case 'message':
    case 'content':
    case 'agent_plan':
      return { type: 'text', text: content };
    case 'thinking':
      return { type: 'reasoning', text: field(message, 'thinking') || content };
    case 'todo':
      return { type: 'text', text: checklist(message) || content };
    case 'script_execution':
      return scriptOf(message, content);
    case 'permission_request':
      return notice(`Permission ${field(message, 'status') || 'requested'}: ${content}`);
    case 'clarification_request':
      return notice(`The agent asks: ${content}${answerIn(message)}`);
    case 'error':
      return notice([content, field(message, 'error')].filter(Boolean).join(': '), true);
    case 'status':
    case 'progress':
    case 'log':
      return notice(content, field(message, 'variant') === 'error');
    default:
      return placeholder('unknown', type);
  }
}

function toolOf(message: KandevMessage, content: string, { ending, shell }: Extras): ToolPart {
  // The details of a call sit under the name of its kind, beside its output.
  const normalized = objectOf(message.metadata.normalized);
  const kind = typeof normalized.kind === 'string' ? normalized.kind : '';
  const { output, ...input } = objectOf(normalized[kind]);
  const shown = shell?.text ?? outputOf(output);
  const previews = patchesOf(message);
  const id = field(message, 'tool_call_id');
  return {
    type: 'tool',
    ...(id && { id }),
    name: kind || message.type,
    title: field(message, 'title') || content,
    state: ending ?? TOOL_STATES[field(message, 'status')] ?? 'running',
    ...(Object.keys(input).length > 0 && { input }),
    ...(shown && { output: shown }),
    ...(previews.length > 0 && { previews }),
  };
}

export function patchesOf({ metadata }: KandevMessage): Preview[] {
  const { success, output } = v.safeParse(Edit, metadata.normalized);
  if (!success) return [];
  const { file_path: path, mutations } = output.modify_file;
  return mutations.flatMap(({ diff: patch }) =>
    patch ? { type: 'patch' as const, patch, ...(path && { path }) } : [],
  );
}

function outputOf(output: Json | undefined): string | undefined {
  if (output == null || typeof output === 'string') return output ?? undefined;
  const { content, has_output } = objectOf(output);
  // Of a shell command Kandev sends only the output's size.
  if (has_output !== undefined) return undefined;
  return typeof content === 'string' ? content : JSON.stringify(output, undefined, 2);
}

function scriptOf(message: KandevMessage, content: string): Part {
  const failed = field(message, 'status') === 'failed' || !!message.metadata.exit_code;
  const running = field(message, 'status') === 'running';
  if (field(message, 'script_type') === 'agent_boot') {
    const agent = field(message, 'agent_name') || 'the agent';
    if (failed) return notice(`Could not start ${agent}. ${content}`.trim(), true);
    return notice(`${running ? 'Starting' : 'Started'} ${agent}`);
  }
  return {
    type: 'tool',
    name: 'script',
    title: field(message, 'command'),
    state: failed ? 'failed' : running ? 'running' : 'done',
    ...(content && { output: content }),
  };
}

function answerIn({ metadata }: KandevMessage): string {
  if (!v.is(Answered, metadata)) return '';
  const { selected_options: ids = [], custom_text } = metadata.response;
  const chosen = metadata.question.options.filter(({ option_id }) => ids.includes(option_id));
  const answer = [...chosen.map(({ label }) => label), custom_text].filter(Boolean).join(', ');
  return answer && `\nAnswer: ${answer}`;
}

function checklist(message: KandevMessage): string {
  const todos = v.parse(Todos, message.metadata.todos);
  return todos.map((todo) => `- [${todo.done ? 'x' : ' '}] ${todo.text}`).join('\n');
}

function notice(words: string, failed = false): Part {
  return { type: 'notice', level: failed ? 'error' : 'info', text: words };
}

export function field({ metadata }: KandevMessage, name: string): string {
  return v.parse(text, metadata[name]);
}

export function objectOf(value: unknown): JsonObject {
  return value && typeof value === 'object' ? (value as JsonObject) : {};
}
