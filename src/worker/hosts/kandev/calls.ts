// Kandev spreads a tool call over several rows. The call's own row has the change that it makes, and
// only later ones say that it was refused or stopped.

import type { HostRow, Preview } from '../../../shared/model.ts';
import { Recent } from '../../../shared/wire/recent.ts';
import { type Extras, field, type KandevMessage, objectOf, patchesOf, toRow } from './rows.ts';
import type { ShellOutputs } from './shell-outputs.ts';
import { versionOf } from './stamps.ts';

/** Several pages of rows. */
const REMEMBERED = 500;

export class ToolCalls {
  readonly outputs: ShellOutputs;
  /** The row of each call, and what became of its permission request. */
  readonly #tools = new Recent<KandevMessage>(REMEMBERED);
  readonly #endings = new Recent<Extras['ending']>(REMEMBERED);
  readonly #stoppedTurns = new Recent<true>(REMEMBERED);

  constructor(outputs: ShellOutputs) {
    this.outputs = outputs;
  }

  /** Takes any message, live or paged. Returns the earlier calls whose ending it tells. */
  note(message: KandevMessage): KandevMessage[] {
    const { type, turn_id, metadata } = message;
    const call = callOf(message);
    const held = this.#tools.get(call);
    if (type.startsWith('tool_') && !(held && isNewer(held, message))) {
      this.#tools.set(call, message);
    }
    const ending = type === 'permission_request' && endingOf(message);
    if (ending) {
      this.#endings.set(call, ending);
      return held ? [held] : [];
    }
    if (type !== 'status' || !metadata.cancelled) return [];
    this.#stoppedTurns.set(turn_id, true);
    return [...this.#tools.values()].filter((tool) => tool.turn_id === turn_id && wasSwept(tool));
  }

  row(message: KandevMessage, key: string, streaming = false): HostRow {
    if (!message.type.startsWith('tool_')) return toRow(message, key, streaming);
    const cutShort = wasSwept(message) && this.#stoppedTurns.has(message.turn_id);
    const ending = this.#endings.get(callOf(message)) ?? (cutShort ? 'stopped' : undefined);
    return toRow(message, key, streaming, { ending, shell: this.outputs.of(message) });
  }

  /** What the call that `request` asks about would change. */
  patchesFor(request: KandevMessage): Preview[] {
    const tool = this.#tools.get(callOf(request));
    return tool ? patchesOf(tool) : [];
  }
}

/** Some agents number their calls afresh in each turn. */
function callOf(message: KandevMessage): string {
  return `${message.turn_id} ${field(message, 'tool_call_id') || message.id}`;
}

/** A stop withdraws a request, and Kandev calls that `rejected` too, unless it expired first. */
function endingOf(request: KandevMessage): Extras['ending'] {
  const status = field(request, 'status');
  const withdrawn = objectOf(request.metadata.permission_resolution).option_kind === 'cancelled';
  if (withdrawn || status === 'expired') return 'stopped';
  return status === 'rejected' ? 'denied' : undefined;
}

/** At a turn's end Kandev calls every unfinished tool complete, with a stamp in whole seconds. */
function wasSwept({ updated_at }: KandevMessage): boolean {
  return versionOf(updated_at) === undefined;
}

function isNewer(one: KandevMessage, other: KandevMessage): boolean {
  const [first, second] = [versionOf(one.updated_at), versionOf(other.updated_at)];
  return second !== undefined && (first === undefined || first > second);
}
