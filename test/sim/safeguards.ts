import type { Edit } from './launch.ts';

/** Each safeguard, and the edits that take it out. */
export const safeguards: Record<string, readonly Edit[]> = {
  "replaying the list's journal": [
    ['worker/sessions/list-puller.ts', 'this.#pull?.journal.push(event)', '{}'],
  ],
  "replaying a page's journal": [
    ['worker/transcript/history.ts', 'proven = applyLive(proven, event, head);', ''],
  ],
  'checking the epoch in every write': [
    ['worker/storage/fenced.ts', 'if (!this.#claimed || ', 'if (true || '],
  ],
  'committing the attempt before sending': [
    [
      'worker/outbox/courier.ts',
      'if (!(await this.#prompts.commit(entry, attempt))) return;',
      'this.#prompts.note(entry, attempt);',
    ],
  ],
  'resending only where the Host deduplicates': [
    ['worker/outbox/courier.ts', 'if (route?.deduplicates) return', 'if (route) return'],
  ],
  'resending only on the first route': [
    [
      'worker/outbox/courier.ts',
      'this.#resend(entry, channel, route);',
      'this.#resend(entry, channel, await channel.host.route(channel.ref()));',
    ],
  ],
  'joining only ranges that meet': [
    ['worker/transcript/reconcile.ts', '!known || known.until < proven.from', '!known'],
  ],
  'extending the head only when fresh': [
    ['worker/transcript/history.ts', 'head = this.fresh !== undefined;', 'head = true;'],
  ],
  're-reading below the fresh edge': [
    [
      'worker/transcript/transcript.ts',
      'this.#windows.lowestEdge() < this.history.fresh!.from',
      'false',
    ],
  ],
  'letting the higher version win': [
    ['shared/span.ts', 'if (known.version > incoming.version) return known;', ''],
  ],
  'engagement by acceptance': [
    ['worker/sessions/manager.ts', 'if (this.#retained(id)) this.#engage(id);', ''],
  ],
  'storing summaries as the Host sent them': [
    [
      'worker/sessions/manager.ts',
      'return summary && { summary, ',
      'return summary && { summary: { ...summary, blank: this.#present(summary).blank }, ',
    ],
  ],
  'receipts for prompts that have left': [
    ['worker/storage/outbox-store.ts', 'if (await tx.get(RECEIPT + prompt.id)) return false;', ''],
  ],
  'keeping a prompt until its row is durable': [
    ['worker/engine/engine.ts', 'adapter.provisionalRows ?? false', 'false'],
  ],
  'patching away a field that has gone': [
    ['shared/patch.ts', 'if (!change) delete fields[key];', 'if (!change);'],
  ],
};
