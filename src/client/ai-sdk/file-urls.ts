import type { FilePart, Part } from '../../shared/model.ts';
import type { Session } from '../api.ts';

/** Stands for a file whose bytes have not come. An empty `src` would make React warn. */
export const NOT_LOADED = 'data:,';

interface Entry {
  readonly part: FilePart;
  url?: string;
  failed?: boolean;
}

/** The SDK's file parts have a URL, and a session's have bytes to ask for. This makes the URLs. */
export class FileUrls {
  readonly #session: Session;
  readonly #changed: () => void;
  #entries = new Map<string, Entry>();
  #loading = false;
  /** How many URLs have been made, by which to tell that `fill` would now give another. */
  loaded = 0;

  constructor(session: Session, changed: () => void) {
    this.#session = session;
    this.#changed = changed;
  }

  /** Keeps these parts' files, and lets all others go. */
  show(parts: readonly Part[]): void {
    const before = this.#entries;
    this.#entries = new Map();
    for (const part of parts.filter(needsUrl)) {
      this.#entries.set(keyOf(part), Object.assign(before.get(keyOf(part)) ?? {}, { part }));
    }
    for (const [key, { url }] of before)
      if (url && !this.#entries.has(key)) URL.revokeObjectURL(url);
    void this.#load();
  }

  retry(): void {
    for (const entry of this.#entries.values()) entry.failed = false;
    void this.#load();
  }

  /** The same object if it has no such file. */
  fill<Holder extends { readonly parts: readonly Part[] }>(holder: Holder): Holder {
    if (!holder.parts.some(needsUrl)) return holder;
    const parts = holder.parts.map((part) =>
      needsUrl(part) ? { ...part, url: this.#entries.get(keyOf(part))?.url ?? NOT_LOADED } : part,
    );
    return { ...holder, parts };
  }

  /** The file that a URL was made for, as when an edit keeps a message's files. */
  partAt(url: string): FilePart | undefined {
    return [...this.#entries.values()].find((entry) => entry.url === url)?.part;
  }

  /** One at a time and the newest first, so that a long history does not crowd the connection. */
  async #load(): Promise<void> {
    if (this.#loading) return;
    this.#loading = true;
    for (let entry = this.#next(); entry; entry = this.#next()) {
      // A file that cannot be had, as when offline, keeps its stand-in until the next connection.
      const blob = await this.#session.file(entry.part).catch(() => undefined);
      entry.failed = !blob;
      if (!blob || this.#entries.get(keyOf(entry.part)) !== entry) continue;
      entry.url = URL.createObjectURL(blob);
      this.loaded++;
      this.#changed();
    }
    this.#loading = false;
  }

  #next(): Entry | undefined {
    return [...this.#entries.values()].findLast(({ url, failed }) => !url && !failed);
  }
}

function needsUrl(part: Part): part is FilePart {
  return part.type === 'file' && (part.id !== undefined || part.ref !== undefined);
}

function keyOf({ id, ref }: FilePart): string {
  return id ?? JSON.stringify(ref);
}
