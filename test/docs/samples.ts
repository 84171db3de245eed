// The docs' fragments, as printed. Samples that are whole files are run in test/package.
import { readFileSync } from 'node:fs';
import { expect } from 'vitest';

/** The page's one code block that has `marker`. */
export function sample(page, marker) {
  const text = readFileSync(new URL(`../../docs/${page}`, import.meta.url), 'utf8');
  const blocks = Array.from(text.matchAll(/```\w+\n(.*?)```/gs), ([, code]) => code);
  const matching = blocks.filter((code) => code.includes(marker));
  expect(matching).toHaveLength(1);
  return matching[0];
}

/** The value of the expression `code`, which sees the names in `scope`. */
export function evaluate(code, scope) {
  // oxlint-disable-next-line typescript/no-implied-eval -- The code is this repository's own.
  return Function(...Object.keys(scope), `return ${code}`)(...Object.values(scope));
}
