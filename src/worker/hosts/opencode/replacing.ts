import { ThroughlineError } from '../../../shared/errors.ts';
import type { Replacement } from '../../../shared/model.ts';
import { type Api, sessionPath } from './api.ts';
import type { OpenCodeMessage } from './messages.ts';
import { readPage } from './pages.ts';

/**
 * Deletes a prompt and all that follows it. OpenCode's own revert is not used, since that also puts
 * back files in the project, with whatever the user has changed in them since.
 */
export async function dropFrom(api: Api, sessionId: string, { rowId, seen }: Replacement) {
  const doomed: OpenCodeMessage[] = [];
  let cursor: string | undefined;
  do {
    const { messages, older } = await readPage(api, sessionId, { cursor, limit: 100 });
    if (messages.some(({ key }) => key > seen)) {
      const why = 'The conversation has gone on since, so nothing was replaced.';
      throw new ThroughlineError('rejected', why);
    }
    const at = messages.findIndex(({ id }) => id === rowId);
    doomed.push(...messages.slice(Math.max(0, at)).reverse());
    cursor = at < 0 ? older : undefined;
  } while (cursor);

  // An earlier attempt has dropped it already. The prompt goes last, so nothing of its turn is left.
  if (doomed.at(-1)?.id !== rowId) return;
  for (const { id } of doomed) {
    await api.json(sessionPath(sessionId, id), { method: 'DELETE', errors: { 409: 'busy' } });
  }
}
