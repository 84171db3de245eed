import * as v from 'valibot';
import type { CreateOptions } from '../../../shared/model.ts';
import { parse } from '../../../shared/wire/http.ts';
import { readLog } from './log.ts';
import { refusedWith, type Rpc } from './rpc.ts';
import { Hints, type ListEntry } from './summary.ts';

const Created = v.object({ sessionId: v.string() });

/** Creates a session, or finds the one that an earlier try with the same id created. */
export async function createSession(
  rpc: Rpc,
  { id, title, options = {} }: CreateOptions & { readonly id?: string },
  defaultCwd: string,
): Promise<ListEntry> {
  const { workspaceId, agentPreset, cwd = workspaceId ? undefined : defaultCwd } = options;
  const { sessionId } = await rpc
    .call('session.create', { sessionId: id, cwd, workspaceId, agentPreset })
    .then((reply) => parse(Created, reply, 'new session'))
    .catch((error) => {
      // The default directory has changed since the earlier try.
      const unplaced = !options.cwd && !workspaceId;
      if (id && unplaced && refusedWith(error, 'session-conflict')) return { sessionId: id };
      throw error;
    });
  if (title?.trim()) await rpc.call('session.rename', { sessionId, title });
  // Otherwise a crash could take the session from under the prompts that wait for it.
  const [{ events, projections }] = await Promise.all([
    readLog(rpc, sessionId),
    rpc.flush(sessionId),
  ]);
  const hints = projections?.values.sessionListMetadata;
  const { blank = true, lastPromptAt = null } = v.is(Hints, hints) ? hints : {};
  return {
    sessionId,
    blank,
    running: false,
    updatedAt: lastPromptAt ?? events[0]?.time ?? 0,
    projections,
    ...(typeof cwd === 'string' && { cwd }),
  };
}
