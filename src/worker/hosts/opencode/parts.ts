import * as v from 'valibot';
import type { Json, Part, ToolPart } from '../../../shared/model.ts';
import { placeholder } from '../../../shared/placeholder.ts';
import { failureText } from './api.ts';
import { toFilePart } from './files.ts';

/** A part only ever moves forward through these, which is what orders two copies of it. */
const BEGUN = 0;
export const RUNNING = 1;
export const FINISHED = 2;

/** One of a message's parts, as far as it is known. */
export interface Piece {
  readonly id: string;
  readonly stage: number;
  /** Absent for OpenCode's bookkeeping, and for a part that was removed. */
  readonly part?: Part;
}

const text = v.optional(v.string());
const Head = v.object({ id: v.string(), type: v.string() });
const Text = v.object({
  text: v.string(),
  synthetic: v.optional(v.boolean()),
  time: v.optional(v.object({ end: v.optional(v.number()) })),
});
const Tool = v.object({
  tool: v.string(),
  callID: text,
  state: v.object({
    status: v.picklist(['pending', 'running', 'completed', 'error']),
    input: v.optional(v.unknown()),
    title: text,
    output: text,
    error: text,
    metadata: v.fallback(v.optional(v.object({ output: text, diff: text })), undefined),
  }),
});
const Subtask = v.object({ prompt: v.string() });
const Retry = v.object({ error: v.unknown() });

const TOOL_STATES = {
  pending: ['pending', BEGUN],
  running: ['running', RUNNING],
  completed: ['done', FINISHED],
  error: ['failed', FINISHED],
} as const;

/** Never throws: what cannot be read becomes a placeholder, under `fallbackId` if it has no id. */
export function readPiece(raw: unknown, fallbackId: string): Piece {
  const head = v.safeParse(Head, raw);
  if (!head.success) return { id: fallbackId, stage: FINISHED, part: placeholder('malformed') };
  const { id, type } = head.output;
  try {
    return { id, stage: FINISHED, ...readContent(type, raw) };
  } catch {
    return { id, stage: FINISHED, part: placeholder('malformed', type) };
  }
}

function readContent(type: string, raw: unknown): Partial<Piece> {
  switch (type) {
    case 'text':
    case 'reasoning': {
      const { text, synthetic, time } = v.parse(Text, raw);
      // Synthetic text is what OpenCode tells the model, such as the content of an attached file.
      if (synthetic) return {};
      return { part: { type, text }, stage: time && time.end === undefined ? BEGUN : FINISHED };
    }
    case 'tool': {
      const { tool: name, callID: id, state: now } = v.parse(Tool, raw);
      const [plain, stage] = TOOL_STATES[now.status];
      const state = interruptionOf(now) ?? plain;
      const patch = now.metadata?.diff;
      const output = now.output ?? now.error ?? now.metadata?.output;
      const details = {
        ...(id && { id }),
        ...(now.title && { title: now.title }),
        ...(now.input !== undefined && { input: now.input as Json }),
        ...(output && { output }),
        ...(patch && { previews: [{ type: 'patch' as const, patch }] }),
      };
      return { stage, part: { type, name, state, ...details } };
    }
    case 'file':
      return { part: toFilePart(raw) };
    case 'subtask':
      return { part: { type: 'text', text: v.parse(Subtask, raw).prompt } };
    case 'retry':
      return notice(`Retried: ${failureText(v.parse(Retry, raw).error) ?? 'the model failed'}`);
    case 'compaction':
      return notice('The conversation was compacted.');
    case 'step-start':
    case 'step-finish':
    case 'snapshot':
    case 'patch':
    case 'agent':
      return {};
    default:
      return { part: placeholder('unknown', type) };
  }
}

/** Only OpenCode's own words tell a refusal or a stop from a failure, or even from a success. */
function interruptionOf(now: { error?: string; output?: string }): ToolPart['state'] | undefined {
  const { error = '', output = '' } = now;
  if (/^The user (rejected permission|has specified a rule|dismissed)/.test(error)) return 'denied';
  const aborted = /User aborted the command\s*<\/\w+_metadata>\s*$/.test(output.slice(-100));
  return aborted || error === 'Tool execution aborted' ? 'stopped' : undefined;
}

function notice(text: string): Partial<Piece> {
  return { part: { type: 'notice', level: 'info', text } };
}

/** The text of a part that is still streaming. */
export function openText({ stage, part }: Piece): string | undefined {
  const streams = part?.type === 'text' || part?.type === 'reasoning';
  return streams && stage === BEGUN ? part.text : undefined;
}

export function withText(piece: Piece, text: string): Piece {
  return { ...piece, part: { ...piece.part, text } as Part };
}

/** The copy that has come further, or `next` if neither has. */
export function furthest(known: Piece | undefined, next: Piece): Piece {
  if (!known) return next;
  const lead =
    known.stage - next.stage || (openText(known)?.length ?? 0) - (openText(next)?.length ?? 0);
  return lead > 0 ? known : next;
}
