// Which files of a history an agent function is given, and how.

import type { FilePart, HostRow, Part } from '../../../src/shared/model.ts';
import type { NewRow } from '../../../src/shared/ui-messages/index.ts';
import type { RunnerSession } from '../../host/agent.ts';

/** What copies of files that are given already may take, at least. */
const REPEATED_BYTES = 8 * 1024 * 1024;

/** The `data` of the notice that says so: the rows whose files later turns go without. */
interface Exclusion {
  readonly withoutFilesOf?: readonly string[];
}

/**
 * Gives stored files their bytes, newest first, while `bytes` last. A line of text stands for each
 * file that is left out, and `leftOut` has their names.
 */
export async function withFiles(
  rows: readonly HostRow[],
  session: RunnerSession,
  bytes: number,
): Promise<{ rows: HostRow[]; leftOut: string[] }> {
  const excluded = excludedIn(rows);
  const newest = rows.findLast(({ role }) => role === 'user');
  const filled: HostRow[] = [];
  const leftOut: string[] = [];
  const given = new Set<string>();
  // `bytes` counts a stored file once, however many parts name it.
  const room = { first: bytes, again: Math.max(bytes, REPEATED_BYTES) };

  async function fill(part: FilePart, row: HostRow): Promise<Part> {
    let why = 'is left out, because a turn that had it failed';
    if (!excluded.has(row.id)) {
      if (part.ref === undefined) return part;
      const key = JSON.stringify(part.ref);
      const use = given.has(key) ? 'again' : 'first';
      if ((room[use] -= part.size ?? 0) >= 0 || (row === newest && use === 'first')) {
        given.add(key);
        return { ...part, url: urlOf(part, toBase64(await session.file(part))) };
      }
      why = use === 'first' ? 'is too far back to be included' : 'is attached elsewhere too';
    }
    leftOut.push(nameOf(part));
    const text = `[The file ${JSON.stringify(nameOf(part))} ${why}.]`;
    return { type: 'placeholder', reason: 'left-out', text };
  }

  for (const row of rows.toReversed()) {
    const parts: Part[] = [];
    for (const part of row.parts) parts.push(part.type === 'file' ? await fill(part, row) : part);
    filled.push({ ...row, parts });
  }
  return { rows: filled.reverse(), leftOut };
}

/** The file's data URL, as the SDK's own client sends it. */
export function urlOf({ mediaType = '' }: FilePart, base64: string): string {
  // The type is the client's word, and a comma in it would change where the URL's data begins.
  const type = /^[\w.+-]+\/[\w.+-]+/.exec(mediaType)?.[0] ?? 'application/octet-stream';
  return `data:${type};base64,${base64}`;
}

export function toBase64(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('base64');
}

/**
 * What to write when the newest turn has failed. A model that refuses a file would refuse it in
 * every later turn, so those go without the files that no turn has yet got through with.
 */
export function exclusionAfterFailure(rows: readonly HostRow[]): NewRow | undefined {
  const excluded = excludedIn(rows);
  const prompts = unansweredPrompts(rows).filter(
    (row) => !excluded.has(row.id) && row.parts.some(isFile),
  );
  const names = prompts.flatMap(({ parts }) => parts.filter(isFile).map(nameOf));
  if (names.length === 0) return undefined;
  const [files, them] = names.length > 1 ? ['files', 'them'] : ['file', 'it'];
  const list = names.map((name) => JSON.stringify(name)).join(', ');
  const text = `This turn failed, so later turns go without the ${files} ${list}. Send ${them} again to retry.`;
  const data = { withoutFilesOf: prompts.map(({ id }) => id) } satisfies Exclusion;
  return { role: 'system', parts: [{ type: 'notice', level: 'warning', text }], data };
}

/** The newest prompt, and those before it since the last turn that had a reply and no error. */
function unansweredPrompts(rows: readonly HostRow[]): HostRow[] {
  let prompts: HostRow[] = [];
  let [replied, failed] = [false, false];
  for (const row of rows) {
    if (row.role === 'user') {
      if (replied && !failed) prompts = [];
      prompts.push(row);
      [replied, failed] = [false, false];
    }
    replied ||= row.role === 'agent' && row.parts.some(({ type }) => type !== 'data');
    failed ||= row.parts.some((part) => part.type === 'notice' && part.level === 'error');
  }
  return prompts;
}

function excludedIn(rows: readonly HostRow[]): Set<string> {
  return new Set(rows.flatMap(({ data }) => (data as Exclusion | undefined)?.withoutFilesOf ?? []));
}

function isFile(part: Part): part is FilePart {
  return part.type === 'file';
}

function nameOf({ name, mediaType }: FilePart): string {
  return name ?? mediaType ?? 'file';
}
