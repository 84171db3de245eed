import type { SessionListRow } from '../../../src/shared/snapshots.ts';
import type { TabProcess } from '../browser/browser.ts';
import type { ModelHost } from '../host/host.ts';
import type { Scheduler } from '../scheduler.ts';
import type { Identities, Owner } from './identities.ts';

/** A rename or a deletion that the user asked for. */
export interface Errand {
  readonly sessionId: string;
  /** A deletion has none. */
  readonly title: string | undefined;
  readonly owner: Owner;
  /** The session's errands that were saved before this one was asked for. */
  readonly after: readonly Errand[];
  saved: boolean;
  left: boolean;
  done: boolean;
}

/** The Host's own titles count its changes. The user's do not. */
export function isUsersTitle(title: string | undefined): boolean {
  return title?.startsWith('r') ?? false;
}

/** Each errand reaches its own Host in order, and is done there or shown as refused. */
export class ErrandLedger {
  readonly #all: Errand[] = [];
  readonly #sim: Scheduler;
  readonly #identities: Identities;

  constructor(sim: Scheduler, identities: Identities) {
    this.#sim = sim;
    this.#identities = identities;
  }

  ask(tab: TabProcess, sessionId: string, kind: 'rename' | 'delete'): Errand {
    const errand = {
      sessionId,
      title: kind === 'rename' ? `r${this.#all.length + 1}` : undefined,
      owner: this.#identities.shownIn(tab),
      after: this.#in(sessionId).filter(({ saved }) => saved),
      saved: false,
      left: false,
      done: false,
    };
    this.#all.push(errand);
    return errand;
  }

  isToBeDeleted(sessionId: string): boolean {
    return this.#in(sessionId).some(({ title }) => title === undefined);
  }

  /** Returns the errands that this request may stand for. Two deletions look alike. */
  leaves(host: ModelHost, sessionId: string, title?: string): Errand[] {
    const identities = this.#identities;
    const errands = this.#in(sessionId).filter(
      (errand) => errand.title === title && (identities.resolve(errand.owner) ?? host) === host,
    );
    const name = title ?? 'a deletion';
    if (errands.length === 0) {
      this.#sim.fail(
        'no errand reaches another identity',
        `${name} left for ${host.name}`,
        sessionId,
      );
    }
    const skipped = errands[0]?.after.find(
      (old) => !old.left && identities.resolve(old.owner) === host,
    );
    // A deletion takes the renames behind it along, also before its tab has heard that it is saved.
    if (skipped && !this.#in(sessionId).some((old) => old.title === undefined && old.left)) {
      this.#sim.fail('errands leave in order', `${name} overtook ${skipped.title}`, sessionId);
    }
    for (const errand of errands) errand.left = true;
    return errands;
  }

  /** The worker hears that the Host has not done it. */
  failed(errand: Errand | undefined, code: string): void {
    if (!errand) return;
    // A session that this Host makes later under the same id is not the one that was meant.
    if (code === 'gone') errand.done = true;
    // A deletion that was asked for meanwhile has joined this one, and shares its refusal.
    for (const other of this.#in(errand.sessionId)) {
      if (code === 'rejected' && other.title === errand.title) other.left = true;
    }
  }

  /** Names an errand of a session that the Host still has, which has come to nothing in silence. */
  dropped(host: ModelHost, row: SessionListRow): string | undefined {
    const errands = this.#in(row.id);
    const lost = errands.find(({ saved, left, done, owner }) => {
      if (!saved || done || this.#identities.resolve(owner) !== host) return false;
      // Another errand may have taken the place of its refusal.
      return errands.length > 1 ? !left : !row.refused;
    });
    return lost && `${lost.title ?? 'the deletion'} of ${row.id} is neither done nor refused`;
  }

  #in(sessionId: string): Errand[] {
    return this.#all.filter((errand) => errand.sessionId === sessionId);
  }
}
