import type { Json } from '../model.ts';

/** A string, with its closing quote captured; a bracket, comma or colon; or a number or literal. */
const TOKEN = /"[^"\\]*(?:\\(?:u[\da-f]{4}|[^u])[^"\\]*)*("?)|[{}[\],:]|[^\s"{}[\],:]+/gi;
const LITERALS = ['true', 'false', 'null'];

/** The value that the start of a JSON text spells so far, such as a tool's input in mid-stream. */
export function readPartialJson(text: string): Json | undefined {
  const closers: string[] = [];
  let expectsKey = false;
  // The text up to `end`, then `last` and the closers, is always whole JSON.
  let end = 0;
  let last = '';

  for (const { 0: token, 1: closingQuote, index } of text.matchAll(TOKEN)) {
    let whole: string | undefined = token;
    if (token === ',' || token === ':') {
      expectsKey = token === ',' && closers.at(-1) === '}';
      continue;
    }
    if (token === '{' || token === '[') {
      closers.push(token === '{' ? '}' : ']');
      expectsKey = token === '{';
    } else if (token === '}' || token === ']') closers.pop();
    else if (expectsKey) whole = undefined;
    else if (closingQuote === '') whole = `${token}"`;
    else if (closingQuote === undefined) {
      whole = LITERALS.find((literal) => literal.startsWith(token)) ?? /^.*\d/.exec(token)?.[0];
    }
    if (whole !== undefined) [end, last] = [index, whole];
    if (closingQuote === '') break;
  }

  try {
    return JSON.parse(text.slice(0, end) + last + closers.reverse().join('')) as Json;
  } catch {
    // Nothing has come yet, or a model is writing something other than JSON.
    return undefined;
  }
}
