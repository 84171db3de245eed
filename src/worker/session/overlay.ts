import { errandIn, isUnsent, promptsIn, refusedIn, type Lane } from '../outbox/entry.ts';
import type { Overlay } from '../list/summaries.ts';

/** What a session's waiting operations make of its list row. */
export function overlayOf(id: string, lane: Lane): Overlay | undefined {
  if (lane.length === 0) return undefined;
  const refusedCreation = refusedIn(lane, 'create')?.record;
  const creation = errandIn(lane, 'create') ?? refusedCreation;
  const refused = refusedIn(lane, 'rename', 'delete')?.record;
  const unsent = promptsIn(lane).filter(isUnsent);
  const last = unsent.at(-1)?.record;
  const origin = creation ?? last;
  return {
    unsent: unsent.length,
    title: errandIn(lane, 'rename')?.title,
    deleted: errandIn(lane, 'delete') !== undefined,
    refused: refused && { id: refused.id, operation: refused.kind, error: refused.error! },
    standIn: origin && {
      id,
      title: creation?.title ?? last?.sessionTitle,
      blank: creation !== undefined,
      running: false,
      updatedAt: origin.writtenAt ?? 0,
    },
    error: (refusedCreation ?? unsent.find(({ record }) => record.error)?.record)?.error,
  };
}
