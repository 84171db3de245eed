import { onNavigate } from '../router.tsx';
import { createStore } from '../store.ts';

export interface Found {
  readonly sessionId: string;
  readonly key: string;
  /** The matches, as the row spells them. */
  readonly words: readonly string[];
}

/** The hit that the user has opened. It is not in the URL, which a server's log would keep. */
export const found = createStore<Found | undefined>(undefined);

// Coming back to the session later goes to the reading place, not to the hit.
onNavigate(() => found.set(undefined));
