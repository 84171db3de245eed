import { textOf } from './client.ts';

const isNotice = (row) => row.parts.some(({ type }) => type === 'notice');

/**
 * What is wrong with one session, given the prompts that were taken, those that an agent was given,
 * and the rows in the database.
 */
export function audit({ sent, run, rows }) {
  const problems = [];
  const turns = [];
  for (const row of rows) {
    if (row.streaming) problems.push(`A row still streams: ${textOf(row)}`);
    if (row.role === 'user') turns.push({ prompt: textOf(row), rows: [] });
    else turns.at(-1).rows.push(row);
  }
  const shown = turns.map(({ prompt }) => prompt);
  if (shown.join() !== sent.join()) {
    problems.push(
      `Prompts are lost, doubled or out of order: sent ${sent.join()}, stored ${shown.join()}`,
    );
  }
  if (run.join() !== sent.filter((prompt) => run.includes(prompt)).join()) {
    problems.push(`Prompts ran twice or out of order: ${run.join()}`);
  }
  return [...problems, ...turns.flatMap(auditTurn)];
}

/** A reply is whole, or else it is a beginning of the whole with a notice after it. */
function auditTurn({ prompt, rows }) {
  const [, name, count] = prompt.split(' ');
  const notice = rows.find(isNotice);
  const text = rows.flatMap((row) => (isNotice(row) ? [] : textOf(row))).join('');
  const pieces = text.match(/\S+/g)?.map((piece) => piece.split(':')) ?? [];

  if (pieces.some(([owner]) => owner !== name)) {
    return [`A fenced node wrote: ${prompt} has another turn's pieces: ${text}`];
  }
  if (notice && pieces.some(([, , time]) => Number(time) > notice.time)) {
    return [`A fenced node wrote: ${prompt} was closed at ${notice.time}, and has ${text}`];
  }
  if (pieces.some(([, number], index) => Number(number) !== index)) {
    return [`${prompt} has a hole or a repeat: ${text}`];
  }
  if (!notice && pieces.length < Number(count)) return [`${prompt} is cut short with no notice.`];
  return [];
}

export const countNotices = (rows) => rows.filter(isNotice).length;
