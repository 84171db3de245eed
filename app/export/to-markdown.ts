import type { Part, Preview, Row } from 'throughline';
import { titleOf } from '../format.ts';
import { settle, withoutColours } from '../text/escapes.ts';
import { GAP, type WholeHistory } from './read-whole.ts';

const GAP_MARK = '**[Messages are missing here: they are not stored on this device.]**';
const CUT_MARK = '**[Cut off: this message was still being written.]**';
const STORED_MARK = '**[This is the stored copy. The Host may have newer messages.]**';

/** A name or a title, on one line and with no meaning as Markdown. */
const literal = (text: string): string =>
  text.replace(/\s+/g, ' ').replace(/[\\`*_[\]<>#&~$]/g, '\\$&');

/** In a fence longer than any run of backticks in it. */
function fenced(text: string, language = ''): string {
  let longest = 2;
  for (const [run] of text.matchAll(/`+/g)) longest = Math.max(longest, run.length);
  const fence = '`'.repeat(longest + 1);
  return `${fence}${language}\n${text.replace(/\n$/, '')}\n${fence}`;
}

const printed = (output: string): string => withoutColours(settle(output));
const printedIfCoded = (_key: string, value: unknown): unknown =>
  typeof value === 'string' && value.includes('\x1b') ? printed(value) : value;
const json = (value: unknown, replacer?: typeof printedIfCoded): string =>
  fenced(JSON.stringify(value, replacer, 2), 'json');
const quoted = (text: string): string => text.replace(/^/gm, '> ');

/** A reply that ends inside a code block would swallow the messages after it. */
function withFenceClosed(text: string): string {
  let open: { indent: string; fence: string } | undefined;
  for (const [, indent = '', fence = '', rest = ''] of text.matchAll(
    /^( {0,3})(`{3,}|~{3,})(.*)/gm,
  )) {
    if (!open && !(fence[0] === '`' && rest.includes('`'))) open = { indent, fence };
    else if (open && fence.startsWith(open.fence) && !rest.trim()) open = undefined;
  }
  return open ? `${text}\n${open.indent}${open.fence}` : text;
}

function previewBlocks(preview: Preview): string[] {
  switch (preview.type) {
    case 'command':
      return [fenced(preview.command, 'sh')];
    case 'patch':
      return [fenced(preview.patch, 'diff')];
    case 'diff': {
      const { path, oldText, newText } = preview;
      const before = oldText === undefined ? [] : [`${literal(path)}, before:`, fenced(oldText)];
      return [...before, `${literal(path)}, after:`, fenced(newText)];
    }
    case 'text':
      return [quoted(preview.text)];
    default:
      return [json(preview)];
  }
}

function partBlocks(part: Part, role: Row['role']): string[] {
  switch (part.type) {
    case 'text':
      // Only an agent writes Markdown. Anyone else's text is kept to the letter.
      return [role === 'agent' ? withFenceClosed(part.text) : verbatim(part.text)];
    case 'reasoning':
      return [quoted(`*Reasoning*\n\n${part.text}`)];
    case 'tool':
      return [
        `**${literal(part.title ?? part.name)}** (${literal(part.state)})`,
        ...(part.previews?.flatMap(previewBlocks) ?? []),
        ...(part.input === undefined || part.previews?.length ? [] : [json(part.input)]),
        ...(part.output ? [fenced(printed(part.output))] : []),
        ...(part.result === undefined ? [] : [json(part.result, printedIfCoded)]),
      ];
    case 'plan':
      return [
        part.entries
          .map(({ text, state }) => `- [${state === 'done' ? 'x' : ' '}] ${literal(text)}`)
          .join('\n'),
      ];
    case 'notice':
    case 'placeholder':
      return [quoted(literal(printed(part.text)))];
    case 'file':
      return [`*File:* ${literal(part.name ?? part.mediaType ?? 'unnamed')}`];
    case 'source':
      return [`*Source:* ${literal([part.title, part.url].filter(Boolean).join(' '))}`];
    default:
      return [json(part)];
  }
}

/** One plain line reads best as it is. */
const verbatim = (text: string): string =>
  /^[\p{L}/][^\n\r\\`*_[<&~$]*$/u.test(text) ? text : fenced(text, 'text');

function speakerOf({ role, sender }: Row, agent: string): string {
  return sender?.name ?? (role === 'user' ? 'You' : role === 'agent' ? agent : 'Host');
}

export function toMarkdown({ entries, latest }: WholeHistory, agent: string): string {
  const blocks = [`# ${literal(titleOf(latest))}`];
  let speaker: string | undefined;
  for (const entry of entries) {
    if (entry === GAP) {
      blocks.push('---', GAP_MARK, '---');
      speaker = undefined;
      continue;
    }
    const next = speakerOf(entry, agent);
    if (next !== speaker || entry.role === 'user') blocks.push(`## ${literal(next)}`);
    speaker = next;
    blocks.push(...entry.parts.flatMap((part) => partBlocks(part, entry.role)));
    if (entry.streaming) blocks.push(CUT_MARK);
  }
  if (latest.phase !== 'live') blocks.push(STORED_MARK);
  for (const { parts, state } of latest.pending) {
    blocks.push(`## You (${literal(state)})`, ...parts.flatMap((part) => partBlocks(part, 'user')));
  }
  return `${blocks.join('\n\n')}\n`;
}
