import { createHash } from 'node:crypto';
import type { HostRow, Part, Prompt } from '../../../src/shared/model.ts';
import { textsOf } from '../../../src/shared/prompts.ts';
import { isLong, type WireEvent } from '../../../src/worker/hosts/embedded/protocol.ts';

/** Spares one client the text of the last long prompt that it sent, when its row comes. */
export class Echo {
  #last: { session: string; id: string; digest: string } | undefined;

  sent(session: string, { id, parts }: Pick<Prompt, 'id'> & Pick<HostRow, 'parts'>): void {
    if (isLong(parts)) this.#last = { session, id, digest: digestOf(parts) };
  }

  eventFor(session: string, row: HostRow): WireEvent {
    const last = this.#last;
    const isOwn = last?.session === session && last.id === row.promptId;
    if (!isOwn || last.digest !== digestOf(row.parts)) return { type: 'upsert', row };
    this.#last = undefined;
    const parts = row.parts.map((part) => (part.type === 'text' ? null : part));
    return { type: 'echo', row: { ...row, parts } };
  }
}

function digestOf(parts: readonly Part[]): string {
  return createHash('sha256')
    .update(JSON.stringify(textsOf(parts)))
    .digest('hex');
}
