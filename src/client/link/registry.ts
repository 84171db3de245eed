import { digest } from '../../shared/digest.ts';
import { signedOut, ThroughlineError } from '../../shared/errors.ts';
import { PROTOCOL_VERSION } from '../../shared/protocol.ts';

interface RegistryRecord {
  /** The build of the most recently loaded page. */
  readonly build?: string;
  /** Raised to leave a wedged worker behind, since the same name would only rejoin it. */
  readonly generation: number;
  readonly signOuts: number;
}

type LocalStorage = Pick<Storage, 'getItem' | 'setItem'>;

/**
 * The little that an account's tabs must agree on without a worker. It is in localStorage, which a
 * tab can read at once, also when it wakes from a long freeze and when IndexedDB is stuck.
 */
export class Registry {
  /** There was no record: this is a first visit, or site data is cleared or blocked. */
  readonly startedBlank: boolean;
  readonly #account: string;
  readonly #shelf: () => LocalStorage;
  readonly #key: string;
  readonly #signOuts: number;
  #last: RegistryRecord = { generation: 0, signOuts: 0 };
  #build: string | undefined;
  #unwritable = false;

  constructor(account: string, shelf: () => LocalStorage) {
    this.#account = account;
    this.#shelf = shelf;
    this.#key = `throughline:${digest(account)}`;
    this.#signOuts = this.#read().signOuts;
    this.startedBlank = this.#stored() === undefined;
  }

  get generation(): number {
    return this.#read().generation;
  }

  /** The name under which this sign-in's tabs meet. */
  name(suffix: number | string): string {
    return `throughline:${PROTOCOL_VERSION}:${this.#account}:${this.#signOuts}:${suffix}`;
  }

  /** Throws if this tab may not attach any more. */
  check(): void {
    const { build, signOuts } = this.#read();
    if (signOuts > this.#signOuts) throw signedOut();
    // Site data was cleared, and later tabs meet under another name.
    if (signOuts < this.#signOuts) throw outdated();
    if (this.#build !== undefined && build !== undefined && build !== this.#build) throw outdated();
  }

  /** The first time, makes this page's build the current one. Says whether it replaced another. */
  enter(build: string): boolean {
    this.check();
    const entry = this.#read();
    const replaces = entry.build !== undefined && entry.build !== build;
    this.#build = build;
    if (entry.build !== build) this.#write({ ...entry, build });
    return replaces;
  }

  /**
   * Throws `outdated` if the registry cannot say which build is current. Otherwise two builds would
   * take the account from each other for ever.
   */
  checkAfterDisplacement(): void {
    if (this.#unwritable || this.#stored()?.build === undefined) throw outdated();
  }

  abandon(generation: number): void {
    const entry = this.#read();
    if (entry.generation === generation) this.#write({ ...entry, generation: generation + 1 });
  }

  recordSignOut(): void {
    const entry = this.#read();
    if (entry.signOuts <= this.#signOuts) this.#write({ ...entry, signOuts: this.#signOuts + 1 });
  }

  #stored(): RegistryRecord | undefined {
    try {
      const entry = JSON.parse(this.#shelf().getItem(this.#key) ?? 'null') as RegistryRecord | null;
      return Number.isInteger(entry?.generation) && Number.isInteger(entry?.signOuts)
        ? entry!
        : undefined;
    } catch {
      // Blocked, or not JSON. Both count as having no record.
      return undefined;
    }
  }

  #read(): RegistryRecord {
    return this.#unwritable ? this.#last : (this.#last = this.#stored() ?? this.#last);
  }

  #write(entry: RegistryRecord): void {
    this.#last = entry;
    try {
      this.#shelf().setItem(this.#key, JSON.stringify(entry));
    } catch {
      // Blocked or full. This tab goes on with its own copy.
      this.#unwritable = true;
    }
  }
}

function outdated(): ThroughlineError {
  return new ThroughlineError(
    'outdated',
    'Another build of this page has taken over. Reload this tab.',
  );
}
