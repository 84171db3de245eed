import type * as acp from '@agentclientprotocol/sdk';
import * as v from 'valibot';
import { LIMITS } from '../../../src/shared/limits.ts';
import type { Json, Part, Preview, ToolPart } from '../../../src/shared/model.ts';
import type { RowWriter } from '../../host/agent.ts';
import { toPart } from './content.ts';

/** The rest of the row is left for the call's input. */
const OUTPUT_CHARS = LIMITS.rowChars / 2;
const CUT = '\n[The rest of the output is too long to keep.]';

const STATES = {
  pending: 'pending',
  in_progress: 'running',
  completed: 'done',
  failed: 'failed',
} as const;

const CommandInput = v.object({
  command: v.union([v.string(), v.array(v.string())]),
  cwd: v.fallback(v.optional(v.string()), undefined),
});
const ReplacesAll = v.object({ replace_all: v.literal(true) });
const PlanInput = v.object({ plan: v.string() });

// Claude Code and Codex send a command's output and its end only in `_meta`.
const OUTPUT_KEYS = [
  'terminal_input',
  'terminal_output',
  'terminal_output_delta',
  'mcp_output_delta',
];
const Output = v.object({ data: v.string() });
const TerminalExit = v.object({ terminal_exit: v.object({ exit_code: v.number() }) });

/** All that the agent has said of one tool call, and the row that shows it. */
export class AcpToolCall {
  readonly #addRow: (parts: Part[]) => RowWriter;
  #row: RowWriter | undefined;
  #call: acp.ToolCallUpdate;
  #terminal = '';
  /** Whether the agent has spoken of the call, other than to ask about it. */
  #reported = false;
  #granted = false;
  /** Codex calls a running command pending when it asks about it, and never takes that back. */
  #started = false;
  #verdict: 'denied' | 'stopped' | undefined;
  /** What a denied call would have done. Agents replace that with the refusal. */
  #refused: Preview[] | undefined;

  constructor(toolCallId: string, addRow: (parts: Part[]) => RowWriter) {
    this.#call = { toolCallId };
    this.#addRow = addRow;
  }

  get unfinished(): boolean {
    return this.#state === 'pending' || this.#state === 'running';
  }

  /** A command in a terminal can go on after the turn that started it, even after a stop. */
  get runsInTerminal(): boolean {
    return this.#state === 'running' && this.#content.some(({ type }) => type === 'terminal');
  }

  /** `stopping` says that the user has stopped the turn. */
  update({ _meta: meta, ...fields }: acp.ToolCallUpdate, stopping = false): void {
    // A field that is absent or null is unchanged. Any other value replaces the one before.
    const changed = Object.entries(fields).filter(
      ([name, value]) => value != null && name !== 'sessionUpdate' && name !== 'toolCallId',
    );
    this.#reported ||= 'sessionUpdate' in fields;
    this.#started ||= fields.status === 'in_progress';
    const wasUnfinished = this.unfinished;
    const hadOutput = this.#terminal !== '';
    const printed = this.#print(meta);
    if (changed.length === 0 && hadOutput && this.#verdict !== 'stopped')
      return this.#row?.append(0, printed);
    this.#call = { ...this.#call, ...Object.fromEntries(changed) };
    if (this.#verdict === 'stopped' && fields.status !== 'failed') this.#verdict = undefined;
    if (stopping && wasUnfinished && this.#wasCutShort) this.#verdict = 'stopped';
    this.#write();
  }

  /** ACP has no state for a denied or stopped call, so this overrides the agent's status. */
  #mark(verdict: 'denied' | 'stopped' | undefined): void {
    if (verdict === this.#verdict) return;
    this.#refused = verdict === 'denied' ? this.#previews() : undefined;
    this.#verdict = verdict;
    this.#write();
  }

  deny(): void {
    this.#mark('denied');
  }

  allow(): void {
    this.#granted = true;
    this.#mark(undefined);
    if (this.#started && this.#state === 'pending')
      this.update({ toolCallId: this.#call.toolCallId, status: 'in_progress' });
  }

  /** Nothing more is expected of it. */
  settle(cutShort = false): void {
    if (!this.unfinished) return;
    // Gemini CLI asks for access to a file as if for a call, and never mentions that call again.
    if (!cutShort && this.#granted && !this.#reported)
      this.update({ toolCallId: this.#call.toolCallId, status: 'completed' });
    else this.#mark('stopped');
  }

  /** Ends the row, which also keeps the Host from marking the call as stopped when the turn ends. */
  end(): void {
    this.#row?.end();
  }

  /** What a request for this call shows. */
  describe(): { title: string; detail?: string; previews: Preview[] } {
    const { title, name, kind, rawInput, locations } = this.#call;
    const previews = this.#previews();
    const prose = this.#texts().filter(
      (text) => !previews.some((p) => 'text' in p && p.text === text),
    );
    return {
      title: title ?? name ?? kind ?? 'Use a tool',
      detail:
        JSON.stringify(rawInput, undefined, 2) ??
        (locations?.map(({ path }) => path).join('\n') || undefined),
      previews: [...previews, ...prose.map((text) => ({ type: 'text', text }) as const)],
    };
  }

  get #state(): ToolPart['state'] {
    return this.#verdict ?? STATES[this.#call.status ?? 'pending'];
  }

  /** Agents report a call that a stop ended as failed, and Gemini CLI a command as completed. */
  get #wasCutShort(): boolean {
    const { status, kind } = this.#call;
    return status === 'failed' || (status === 'completed' && kind === 'execute');
  }

  get #content(): readonly acp.ToolCallContent[] {
    return this.#call.content ?? [];
  }

  /** Adds what a terminal printed, and returns the addition. */
  #print(meta: acp.ToolCallUpdate['_meta']): string {
    if (this.#terminal.length > OUTPUT_CHARS) return '';
    let text = OUTPUT_KEYS.map((key) => meta?.[key])
      .map((piece) => (v.is(Output, piece) ? piece.data : ''))
      .join('');
    const code = v.is(TerminalExit, meta) ? meta.terminal_exit.exit_code : 0;
    // Claude Code reports every failure as 1, and starts the output with the real code.
    if (code !== 0 && !this.#terminal.startsWith('Exit code '))
      text += `${/[^\n]$/.test(text || this.#terminal) ? '\n' : ''}[Exit code ${code}]`;
    text = cut(text, OUTPUT_CHARS - this.#terminal.length);
    this.#terminal += text;
    return text;
  }

  #write(): void {
    const parts = [this.#part(), ...this.#attachments()];
    if (this.#row) parts.forEach((part, index) => this.#row?.setPart(index, part));
    this.#row ??= this.#addRow(parts);
    if (!this.unfinished) this.end();
  }

  #part(): ToolPart {
    const { toolCallId, name, kind, title, rawInput, rawOutput, locations } = this.#call;
    const previews = this.#refused ?? this.#previews();
    const text = cut(this.#texts().map(unfence).join('\n'), OUTPUT_CHARS);
    const output = [text, this.#terminal].filter(Boolean).join('\n');
    // `rawOutput` repeats the content in the tool's own format, so it shows only in its absence.
    const raw = output || this.#content.length > 0 ? undefined : (rawOutput as Json | undefined);
    const paths =
      locations?.length && previews.length === 0
        ? { paths: locations.map(({ path }) => path) }
        : undefined;
    return {
      type: 'tool',
      id: toolCallId,
      name: name ?? kind ?? 'tool',
      state: this.#state,
      title: title ?? undefined,
      input: (rawInput as Json | undefined) ?? paths,
      output: typeof raw === 'string' ? cut(raw, OUTPUT_CHARS) : output || undefined,
      result: typeof raw === 'string' ? undefined : raw,
      previews: previews.length > 0 ? previews : undefined,
    };
  }

  #previews(): Preview[] {
    const { toolCallId, kind, title, rawInput } = this.#call;
    const previews: Preview[] = this.#content
      .filter((item) => item.type === 'diff')
      .map(({ path, oldText, newText }) => ({
        type: 'diff',
        path,
        oldText: oldText ?? undefined,
        newText,
      }));
    if (v.is(ReplacesAll, rawInput)) {
      // Claude Code's diff shows the change once, however often it is made.
      previews.push({ type: 'text', text: 'Every match in the file is replaced.' });
    }
    const shell = v.safeParse(CommandInput, rawInput);
    if (kind === 'execute' && shell.success) {
      const { command, cwd } = shell.output;
      const line = typeof command === 'string' ? command : command.map(quoteWord).join(' ');
      previews.push({ type: 'command', command: line, cwd });
    } else if (title && toolCallId.startsWith('run_shell_command')) {
      // Gemini CLI gives the command only as the title.
      previews.push({ type: 'command', command: title });
    }
    if (kind === 'switch_mode' && v.is(PlanInput, rawInput)) {
      previews.push({ type: 'text', text: rawInput.plan });
    }
    return previews;
  }

  #blocks(): acp.ContentBlock[] {
    return this.#content.flatMap((item) => (item.type === 'content' ? [item.content] : []));
  }

  #texts(): string[] {
    return this.#blocks().flatMap((block) => textOf(block) ?? []);
  }

  #attachments(): Part[] {
    return this.#blocks()
      .filter((block) => textOf(block) === undefined)
      .map(toPart);
  }
}

function textOf(block: acp.ContentBlock): string | undefined {
  if (block.type === 'text') return block.text;
  return block.type === 'resource' && 'text' in block.resource ? block.resource.text : undefined;
}

/** Agents fence plain output for clients that read it as Markdown. Ours is plain text. */
function unfence(text: string): string {
  const [, fence, inside] = /^(`{3,})\w*\n([^]*)\n\1\n?$/.exec(text) ?? [];
  return inside === undefined || inside.includes(`\n${fence}`) ? text : inside;
}

function cut(text: string, room: number): string {
  return text.length > room ? text.slice(0, room) + CUT : text;
}

/** As a shell would need it, so that the reader sees where each argument ends. */
function quoteWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}
