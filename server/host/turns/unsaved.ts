import { deferred, ignore } from '../../../src/shared/async.ts';
import type { Json, PendingRequest } from '../../../src/shared/model.ts';
import type { RowPiece } from '../../../src/worker/hosts/embedded/protocol.ts';
import type { UnplacedRow, Write } from '../records/commit.ts';
import type { RowDraft } from './draft.ts';

type Field = 'memory' | 'title' | 'show' | 'begin' | 'wait' | 'finish' | 'touch' | 'replied';

/** What one session has gathered for its next commit. */
export class Unsaved {
  drafts = new Set<RowDraft>();
  requests = new Map<string, PendingRequest | undefined>();
  projections = new Map<string, Json>();
  fields: { -readonly [Name in Field]?: Write[Name] } = {};
  readonly saved = deferred();

  constructor() {
    // Most writes have nobody waiting for them.
    this.saved.promise.catch(ignore);
  }

  toWrite(target: Pick<Write, 'session' | 'lease' | 'rev'>): Write {
    const [rows, pieces, removed]: [UnplacedRow[], RowPiece[], string[]] = [[], [], []];
    // A row that overflows adds another to the set as it is taken, which this loop then reaches.
    for (const draft of this.drafts) {
      const change = draft.take();
      if (!change) continue;
      if ('row' in change) rows.push(change.row);
      else if ('piece' in change) pieces.push(change.piece);
      else removed.push(change.removed);
    }
    const { fields, requests, projections } = this;
    return { rows, pieces, removed, requests, projections, ...target, ...fields };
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
