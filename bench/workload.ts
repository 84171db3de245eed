// The rows that every contender is given. They depend on their index alone, so the Host can make
// any of them and a tab can check any of them.

export const PAGE_ROWS = 100;
export const PIECE_CHARS = 20;
/** With its other fields, a row of this many pieces is about 500 bytes of JSON. */
export const ROW_PIECES = 19;

const WORDS =
  'the test fails because a cursor points past its page so read file again and then run build with new flags until every row is stored'.split(
    ' ',
  );

/** Made at first use, so that no page pays for it as it loads. */
let prose;

// Shuffled words, so that a disk that compresses gains what it would on prose.
function makeProse() {
  let seed = 1;
  const words = Array.from({ length: 60_000 }, () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return WORDS[seed % WORDS.length];
  });
  return words.join(' ').repeat(4);
}

export function textOf(index, from, until) {
  const start = (index * 7919) % 80_000;
  prose ??= makeProse();
  return prose.slice(start + from * PIECE_CHARS, start + until * PIECE_CHARS);
}

export const keyAt = (index) => String(index).padStart(10, '0');

/** A row gains one piece of text with each version, and streams until it has them all. */
export function rowAt(index, version = ROW_PIECES - 1, pieces = ROW_PIECES) {
  return {
    id: `row-${index}`,
    key: keyAt(index),
    version,
    role: 'agent',
    time: 1_700_000_000_000 + index,
    parts: [{ type: 'text', text: textOf(index, 0, version + 1) }],
    ...(version < pieces - 1 && { streaming: true }),
  };
}

/** A stream's update number `update`: a new row, or a piece of its text, as the Host sends them. */
export function eventAt(firstRow, update, pieces) {
  const index = firstRow + Math.floor(update / pieces);
  const version = update % pieces;
  if (version === 0) return { type: 'upsert', row: rowAt(index, version, pieces) };
  const edits = [{ path: ['parts', 0, 'text'], add: textOf(index, version, version + 1) }];
  if (version === pieces - 1) edits.push({ path: ['streaming'] });
  return { type: 'edit', id: `row-${index}`, version, edits };
}

/** How many of a stream's updates a window that ends with `last` shows. */
export function updatesShown(last, firstRow, pieces) {
  return Math.max(0, (Number(last.key) - firstRow) * pieces + last.version + 1);
}

/** Throws unless `rows` are the newest `atLeast` or more of a session, complete and in order. */
export function checkRows(rows, { atLeast, firstRow, updates = 0, pieces = ROW_PIECES }) {
  const total = firstRow + Math.ceil(updates / pieces);
  if (rows.length < atLeast) throw new Error(`There are ${rows.length} rows, not ${atLeast}.`);
  for (const [position, row] of rows.entries()) {
    const index = total - rows.length + position;
    const had = Math.min(pieces, updates - (index - firstRow) * pieces);
    const expected = index < firstRow ? rowAt(index) : rowAt(index, had - 1, pieces);
    const same =
      ['id', 'key', 'version', 'role', 'time'].every((field) => row[field] === expected[field]) &&
      row.parts[0].text === expected.parts[0].text;
    if (!same) throw new Error(`Row ${index} is wrong: found ${row.id}, version ${row.version}.`);
  }
}
