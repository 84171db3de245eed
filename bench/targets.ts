// A measure resolves lines: `{ label, unit, figures, targets? }`, with a figure for each contender.

/** A line in which only Throughline takes part. */
export function ours(label, unit, figure, ...targets) {
  return { label, unit, figures: { throughline: figure }, ...(targets.length > 0 && { targets }) };
}

export function none(count) {
  return { target: 'none', result: '', met: count === 0 };
}

/** Throughline's `figure` may be at most `limit` times `base`, which `of` names. */
export function atMost(limit, of, figure, base) {
  const ratio = figure / base;
  return { target: `≤ ${limit} × ${of}`, result: `${ratio.toFixed(2)} ×`, met: ratio <= limit };
}

export function atLeast(limit, of, figure, base) {
  const ratio = figure / base;
  return { target: `≥ ${limit} × ${of}`, result: `${ratio.toFixed(2)} ×`, met: ratio >= limit };
}
