// A chat as this browser shows it: the server's history, with what the server has yet to save laid
// over it. Every function here is pure.

import { digest } from '../../../shared/digest.ts';
import type { JsonObject, Part } from '../../../shared/model.ts';
import type { UIMessage, UIToolPart } from '../../../shared/ui-messages/index.ts';

/** A user's message and the messages up to the next. Only a chat's first turn can lack the user's. */
export interface Turn {
  readonly messages: readonly UIMessage[];
  /** The prompt that posted it, where that may not be the message's id, as after an edit. */
  readonly promptId?: string;
  /** The id that its reply had while it streamed. The reply's rows keep that name. */
  readonly replyId?: string;
  readonly notices?: readonly Notice[];
  /** The requests that a stop or an error has withdrawn. The history still shows their calls open. */
  readonly withdrawn?: readonly string[];
  readonly unsaved?: Unsaved;
}

export type Notice = Extract<Part, { type: 'notice' }>;

export interface Unsaved extends JsonObject {
  /** When it was posted, or its reply ended. */
  readonly at: number;
  /** Set while the server lacks the prompt too: the id of the turn that it was posted after. */
  readonly after?: string;
  /** The fingerprints of the turns that it replaces, which the server may show for a while yet. */
  readonly replaces?: readonly string[];
  /** Absent once the reply has ended, or been stopped. */
  readonly stream?: 'open' | 'cut';
  /** When an earlier turn was cut. The server may still run that, and save it over this one. */
  readonly behindCut?: number;
  /** How many parts the reply had when this stream began. */
  readonly continues?: number;
}

export const CUT: Notice = { type: 'notice', level: 'warning', text: 'The reply was cut off.' };

/** How far a tool call has come. Any other state is final. */
const TOOL_STEPS = [
  'input-streaming',
  'input-available',
  'approval-requested',
  'approval-responded',
];

export function toTurns(messages: readonly UIMessage[]): Turn[] {
  const turns: UIMessage[][] = [];
  for (const message of messages) {
    if (message.role === 'user' || turns.length === 0) turns.push([message]);
    else turns.at(-1)!.push(message);
  }
  return turns.map((each) => ({ messages: each }));
}

export function promptOf(turn: Turn | undefined): UIMessage | undefined {
  return turn?.messages[0]?.role === 'user' ? turn.messages[0] : undefined;
}

export function replyOf(turn: Turn | undefined): UIMessage | undefined {
  const last = turn?.messages.at(-1);
  return last?.role === 'assistant' ? last : undefined;
}

export const idOf = (turn: Turn | undefined): string => promptOf(turn)?.id ?? '';
export const promptIdOf = (turn: Turn): string => turn.promptId ?? idOf(turn);
export const isStreaming = (turn: Turn): boolean => turn.unsaved?.stream === 'open';
export const isPromptSaved = (turn: Turn): boolean => turn.unsaved?.after === undefined;

/** The ids of the prompts in `turns` that neither the server nor `kept` has. */
export function unsavedBeside(turns: readonly Turn[], kept: readonly Turn[]): string[] {
  const ids = new Set(kept.map(promptIdOf));
  return turns.flatMap((turn) =>
    isPromptSaved(turn) || ids.has(promptIdOf(turn)) ? [] : [promptIdOf(turn)],
  );
}

/** The id of a reply that the server gives none. The SDK's hook would mint one too. */
export const mintedReplyId = (turn: Turn): string => `${promptIdOf(turn)}-reply`;

export function withReply(turn: Turn, reply: UIMessage): Turn {
  const before = replyOf(turn);
  return {
    ...turn,
    messages: [...turn.messages.slice(0, before && -1), reply],
    replyId: turn.replyId ?? ((before ?? reply).id || mintedReplyId(turn)),
  };
}

/**
 * What to show, given what was shown and what the server has now. An unsaved turn stays until the
 * server has as much of it. If the chat has gone on without it, it stays only while it `mayBeSaved`.
 */
export function merge(
  shown: readonly Turn[],
  saved: readonly Turn[],
  mayBeSaved: (since: number) => boolean,
): Turn[] {
  const known = new Map(shown.map((turn) => [idOf(turn), turn]));
  let turns = saved.map((turn) => withMarks(turn, known.get(idOf(turn))));
  for (const [index, own] of shown.entries()) {
    const { unsaved } = own;
    if (!unsaved) continue;
    const inTime = isStreaming(own) || mayBeSaved(unsaved.at);
    const rest = withoutReplaced(turns, own);
    const at = rest.findLastIndex((turn) => idOf(turn) === idOf(own));
    const theirs = rest[at];
    if (theirs) {
      if (!isStreaming(own) && isEditOf(own, theirs)) continue;
      const mayBeOverwritten = unsaved.behindCut !== undefined && mayBeSaved(unsaved.behindCut);
      const reply = theirs.messages.findLast(({ role }) => role === 'assistant');
      const ahead = isStreaming(own) || isAhead(replyOf(own), reply, unsaved.continues);
      if (ahead && (inTime || at === rest.length - 1)) {
        turns = rest.with(
          at,
          mayBeOverwritten ? own : { ...own, unsaved: { ...unsaved, after: undefined } },
        );
      } else if (mayBeOverwritten) {
        turns = rest.with(at, { ...theirs, unsaved: { ...unsaved, stream: undefined } });
      }
    } else if (inTime || idOf(rest.at(-1)) === unsaved.after) {
      const later = new Set(shown.slice(index + 1).map(idOf));
      const next = rest.findIndex((turn) => later.has(idOf(turn)));
      turns = rest.toSpliced(next < 0 ? rest.length : next, 0, own);
    }
  }
  return turns;
}

/** An edit keeps a prompt's id. A server may also add to a prompt as it saves it, which is no edit. */
function isEditOf(own: Turn, theirs: Turn): boolean {
  const [asked, saved] = [promptOf(own), promptOf(theirs)];
  return asked !== undefined && saved !== undefined && !textOf(saved).includes(textOf(asked));
}

/** The server's turn, under the names that its rows have had here. */
function withMarks(turn: Turn, known: Turn | undefined): Turn {
  if (!known || withoutReplaced([turn], known).length === 0) return turn;
  const { promptId, replyId, notices, withdrawn, unsaved } = known;
  const [reply, before] = [replyOf(turn), replyOf(known)];
  const isSameReply = unsaved || !reply?.id || reply.id === before?.id;
  if (!isSameReply) return { ...turn, promptId };
  const named = reply?.id === '' && before ? withReply(turn, { ...reply, id: before.id }) : turn;
  return { messages: named.messages, promptId, replyId, notices, withdrawn };
}

/** What a replacement of the turns from `index` on must not take for itself, or show again. */
export function replacedBy(
  prompt: UIMessage,
  index: number,
  shown: readonly Turn[],
  saved: readonly Turn[],
): string[] {
  const dropped = shown.slice(index);
  const ids = new Set(dropped.map(idOf));
  const own = fingerprint([prompt]);
  const prints = [...dropped, ...saved.filter((turn) => ids.has(idOf(turn)))].flatMap((turn) => {
    const asked = fingerprint(turn.messages.slice(0, 1));
    // When only the reply is replaced, only the reply tells the old turn from the new.
    return [asked === own ? fingerprint(turn.messages) : asked, ...(turn.unsaved?.replaces ?? [])];
  });
  return [...new Set(prints)].filter((print) => print !== own);
}

function withoutReplaced(turns: Turn[], own: Turn): Turn[] {
  const replaced = new Set(own.unsaved?.replaces);
  if (replaced.size === 0) return turns;
  // A new reply may say just what the old one said.
  if (own.unsaved?.stream === undefined) replaced.delete(fingerprint(own.messages));
  return turns.filter(
    ({ messages, unsaved }) =>
      unsaved || ![messages, messages.slice(0, 1)].some((some) => replaced.has(fingerprint(some))),
  );
}

/** Stands for what some messages say. It leaves out what a server may change as it saves them. */
export function fingerprint(messages: readonly UIMessage[]): string {
  const said = messages.map((message) => [
    message.role === 'user' && message.id,
    textOf(message),
    toolsOf(message).map(({ toolCallId, state }) => toolCallId + state),
    message.parts.flatMap((part) => (part.type === 'file' ? [part.url.length, part.filename] : [])),
  ]);
  return digest(JSON.stringify(said));
}

/**
 * Whether `theirs` is an earlier state of `ours`, which had `continued` parts when its stream began.
 * Fewer parts alone do not show that, since a server may leave some kinds out as it saves.
 */
export function isAhead(
  ours: UIMessage | undefined,
  theirs: UIMessage | undefined,
  continued = 0,
): boolean {
  if (!ours || !theirs?.parts.length) return ours !== undefined && (!theirs || !!ours.parts[0]);
  const steps = new Map(toolsOf(ours).map((tool) => [tool.toolCallId, stepOf(tool)]));
  const leads = toolsOf(theirs).map((tool) => (steps.get(tool.toolCallId) ?? -1) - stepOf(tool));
  const [text, start] = [textOf(ours), textOf(theirs)];
  if (!text.startsWith(start) || leads.some((lead) => lead < 0)) return false;
  const hasGrown = theirs.parts.length <= continued && continued < ours.parts.length;
  const hasMoreCalls = leads.length > 0 && steps.size > leads.length;
  return text !== start || hasGrown || hasMoreCalls || leads.some((lead) => lead > 0);
}

export function textOf({ parts }: UIMessage): string {
  return parts
    .map((part) => (part.type === 'text' ? part.text : ''))
    .join('')
    .trim();
}

export function toolsOf({ parts }: UIMessage): UIToolPart[] {
  return parts.filter((part) => 'toolCallId' in part);
}

function stepOf({ state }: UIToolPart): number {
  return TOOL_STEPS.includes(state) ? TOOL_STEPS.indexOf(state) : TOOL_STEPS.length;
}
