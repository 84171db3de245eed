import { localKeys, readJson, readLocal, writeLocal } from '../local.ts';
import { type Content, has } from './content.ts';
import type { Sending } from './sending.ts';

export interface StoredDraft extends Content {
  readonly time: number;
  /** The keys of the drafts that this one grew out of. */
  readonly from: readonly string[];
  /** Set from Enter until the outbox has the prompt. */
  readonly sending?: Sending;
}

/** How long a draft that another has replaced waits for its own tab to come back for it. */
const REPLACED_MS = 7 * 24 * 60 * 60 * 1000;

const replacedKey = (key: string): string => key.replace(/ draft (\w+)$/, ' replaced $1');
const isReplaced = (key: string): boolean => readLocal(replacedKey(key)) !== undefined;

function read(key: string): StoredDraft | undefined {
  const draft = readJson<StoredDraft>(key);
  return typeof draft?.text === 'string' && Array.isArray(draft.files) ? draft : undefined;
}

function remove(key: string): void {
  writeLocal(key, '');
  writeLocal(replacedKey(key), '');
}

/**
 * One session's stored drafts, as one page sees them.
 *
 * A page writes only to a key of its own, so no tab can overwrite another's text. It may show a draft
 * that it did not write: its first edit makes a copy, and marks the original as replaced, which hides
 * it. If the original's tab is still open, or is reloaded, it takes the mark off and keeps its text.
 */
export class Shelf {
  readonly #prefix: string;
  readonly #own: string;
  /** The draft that the composer shows. */
  #shown: string | undefined;
  #from: readonly string[] = [];
  #closed = false;

  constructor(prefix: string) {
    this.#prefix = `${prefix} draft `;
    this.#own = this.#prefix + crypto.getRandomValues(new Uint32Array(2)).join('_');
  }

  /** The draft that this tab wrote last, perhaps before a reload. */
  get #mine(): string | undefined {
    return readLocal(this.#prefix, 'sessionStorage');
  }

  /** Picks the draft to show: this tab's, or else the newest. */
  open(): StoredDraft | undefined {
    const drafts = this.#all();
    const mine = drafts.find(({ key }) => key === this.#mine);
    this.#shown = (mine ?? drafts.find(({ key }) => !isReplaced(key)))?.key;
    const shown = this.reread();
    for (const { key, time } of drafts) {
      if (isReplaced(key) && Date.now() - time > REPLACED_MS) remove(key);
    }
    return shown;
  }

  /** The draft that is shown, as other tabs have left it. Undefined once it has been sent. */
  reread(): StoredDraft | undefined {
    const key = this.#shown;
    if (key === undefined) return undefined;
    if (key === this.#own || key === this.#mine) writeLocal(replacedKey(key), '');
    const draft = isReplaced(key) ? undefined : read(key);
    this.#from = draft?.from ?? [];
    if (!draft) this.#shown = undefined;
    return draft;
  }

  /** Returns whether it is on disk. */
  save({ text, files }: Content, sending?: Sending): boolean {
    if (this.#closed) return false;
    const original = this.#shown === this.#own ? undefined : this.#shown;
    const from = original ? [...this.#from, original].filter((key) => readLocal(key)) : this.#from;
    const draft: StoredDraft = { text, files, time: Date.now(), from, sending };
    if (!writeLocal(this.#own, text || files.length > 0 || sending ? JSON.stringify(draft) : ''))
      return false;
    if (original) writeLocal(replacedKey(original), 'yes');
    writeLocal(this.#prefix, this.#own, 'sessionStorage');
    this.#shown = this.#own;
    this.#from = from;
    return true;
  }

  /** Removes, for every tab, the drafts that went out with this prompt. */
  removeSent(sent: Content): void {
    for (const { key, text, files } of this.#all()) {
      const grewIntoIt = this.#from.includes(key) && sent.text.includes(text.trim());
      const textWent = grewIntoIt || text.trim() === sent.text.trim();
      const filesWent = files.every((file) => has(sent, file));
      if (key === this.#own || (textWent && filesWent)) remove(key);
    }
  }

  /** Nothing is written after this. */
  close(): void {
    this.#closed = true;
  }

  /** Newest first. */
  #all(): (StoredDraft & { key: string })[] {
    return localKeys(this.#prefix)
      .flatMap((key) => {
        const draft = read(key);
        return draft ? { ...draft, key } : [];
      })
      .toSorted((a, b) => b.time - a.time);
  }
}
