import { deferred, ignore } from '../../../src/shared/async.ts';
import type { Json, PendingRequest } from '../../../src/shared/model.ts';
import type { Write } from '../records/commit.ts';
import type { Draft } from './draft.ts';

type Field = 'memory' | 'title' | 'show' | 'begin' | 'finish' | 'touch';

/** What one session has gathered for its next commit. */
export class Unsaved {
  drafts = new Set<Draft>();
  requests = new Map<string, PendingRequest | undefined>();
  projections = new Map<string, Json>();
  fields: { -readonly [Name in Field]?: Write[Name] } = {};
  readonly saved = deferred();

  constructor() {
    // Most writes have nobody waiting for them.
    this.saved.promise.catch(ignore);
  }

  toWrite(): Omit<Write, 'session' | 'lease'> {
    const changes = [];
    // A row that overflows adds another to the set as it is taken, which this loop then reaches.
    for (const draft of this.drafts) changes.push(draft.take() ?? []);
    const taken = changes.flat();
    return {
      ...this.fields,
      rows: taken.flatMap((change) => ('row' in change ? change.row : [])),
      pieces: taken.flatMap((change) => ('piece' in change ? change.piece : [])),
      removed: taken.flatMap((change) => ('removed' in change ? change.removed : [])),
      requests: this.requests,
      projections: this.projections,
    };
  }

  /** Takes on, ahead of its own, the changes of a commit that failed. */
  inherit(failed: Unsaved): void {
    for (const draft of failed.drafts) draft.doubt();
    this.drafts = new Set([...failed.drafts, ...this.drafts]);
    this.requests = new Map([...failed.requests, ...this.requests]);
    this.projections = new Map([...failed.projections, ...this.projections]);
    this.fields = { ...failed.fields, ...this.fields };
    this.saved.promise.then(failed.saved.resolve, failed.saved.reject);
  }
}
