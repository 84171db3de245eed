// A shell command's row has only the size of its output. The text takes a call of its own.

import * as v from 'valibot';
import { hasCode } from '../../../shared/errors.ts';
import { parse } from '../../../shared/wire/http.ts';
import { Recent } from '../../../shared/wire/recent.ts';
import { type KandevApi, sessionPath, text } from './api.ts';
import type { Extras, KandevMessage } from './rows.ts';

/** Two pages of nothing but commands. */
const REMEMBERED = 200;

const Sizes = v.object({
  normalized: v.object({
    shell_exec: v.object({ output: v.looseObject({ has_output: v.literal(true) }) }),
  }),
});
const Reply = v.object({
  output: v.object({ stdout: text, stderr: text, truncated: v.optional(v.boolean()) }),
});

export class ShellOutputs {
  readonly #link: Pick<KandevApi, 'http'>;
  /** By row, with the state of the row that each was read for. */
  readonly #read = new Recent<{ state: string; text: string }>(REMEMBERED);

  constructor(link: Pick<KandevApi, 'http'>) {
    this.#link = link;
  }

  /** While a newer output is being read, the last one goes on showing. */
  of(message: KandevMessage): Extras['shell'] {
    const read = this.#read.get(message.id);
    return read && { text: read.text, current: !this.lacks(message) };
  }

  lacks(message: KandevMessage): boolean {
    const state = stateOf(message);
    return state !== undefined && state !== this.#read.get(message.id)?.state;
  }

  async read(sessionId: string, message: KandevMessage): Promise<void> {
    const state = stateOf(message);
    if (!state || !this.lacks(message)) return;
    const path = `${sessionPath(sessionId)}/messages/${encodeURIComponent(message.id)}/shell-output`;
    const output = await this.#link
      .http(path)
      .then(textOf)
      .catch((error: Error) => {
        // One output that Kandev cannot give must not make its whole page unreadable.
        if (!hasCode(error, 'rejected', 'host-error')) throw error;
        return `[The output cannot be read. ${error.message}]`;
      });
    this.#read.set(message.id, { state, text: output });
  }
}

/** Undefined for a row without output. */
function stateOf({ metadata, updated_at }: KandevMessage): string | undefined {
  if (!v.is(Sizes, metadata)) return undefined;
  return JSON.stringify([updated_at, metadata.normalized.shell_exec.output]);
}

function textOf(reply: unknown): string {
  const { stdout, stderr, truncated } = parse(Reply, reply, 'shell output').output;
  return [truncated ? '[Kandev kept only a part of this output.]' : '', stdout, stderr]
    .filter(Boolean)
    .reduce((all, next) => (all && !all.endsWith('\n') ? `${all}\n${next}` : all + next), '');
}
