// Turns the parser's flat tokens into the tree that the view draws.
import type { Token } from 'markdown-it';
import { MAX_DEPTH } from './parser.ts';

export type Node = string | Branch | Leaf;

export interface Branch {
  /** `tight` is the text of an item in a list without blank lines, and `note` a footnote. */
  readonly type: 'element' | 'tight' | 'note' | 'link';
  readonly tag: string;
  readonly children: readonly Node[];
  readonly attributes: Readonly<Record<string, string | undefined>>;
  /** On a paragraph so long that it goes on in the next one. */
  readonly continues?: true;
}

export type Leaf =
  | { readonly type: 'code'; readonly code: string; readonly language: string }
  | { readonly type: 'tex'; readonly tex: string; readonly raw: string; readonly display: boolean }
  | { readonly type: 'note-mark'; readonly label: string }
  | { readonly type: 'checkbox'; readonly checked: boolean }
  | { readonly type: 'br' | 'hr' };

const TASK = /^\[([ xX])\](?=\s)/;

export function toTree(tokens: readonly Token[]): Node[] {
  const root: Node[] = [];
  const open = [{ tag: '', children: root }];
  /** How many of the marks now open are too deep, and show as text. */
  let excess = 0;

  function put(node: Node): void {
    const { children } = open.at(-1)!;
    const last = children.at(-1);
    if (typeof node === 'string' && typeof last === 'string') children.splice(-1, 1, last + node);
    else if (node !== '') children.push(node);
  }

  function add(token: Token): void {
    if (token.type === 'inline') return addInline(token.children ?? []);
    if (token.nesting === 0) {
      const inCell = open.some(({ tag }) => tag === 'td' || tag === 'th');
      return put(leafOf(token, inCell));
    }
    if (token.nesting < 0 ? excess > 0 : !token.block && open.length > MAX_DEPTH) {
      excess += token.nesting;
      return put(token.markup);
    }
    if (token.nesting < 0) return void open.pop();
    const branch = branchOf(token);
    put(branch);
    open.push(branch);
  }

  function addInline(inline: readonly Token[]): void {
    const [first] = inline;
    const startsItem = open.at(-2)?.tag === 'li' && open.at(-2)?.children.length === 1;
    const task = startsItem && first?.type === 'text' && TASK.exec(first.content);
    if (task) {
      put({ type: 'checkbox', checked: task[1] !== ' ' });
      put(first.content.slice(task[0].length));
    }
    for (const token of inline.slice(task ? 1 : 0)) add(token);
  }

  for (const token of tokens) add(token);
  return root;
}

function branchOf(token: Token): Branch & { children: Node[] } {
  const attribute = (name: string): string | undefined => token.attrGet(name)?.toString();
  const base = { tag: token.tag === 's' ? 'del' : token.tag, children: [] };
  switch (token.type) {
    case 'link_open':
      return {
        ...base,
        type: 'link',
        attributes: { href: attribute('href'), title: attribute('title') },
      };
    case 'footnote_reference_open':
      return { ...base, type: 'note', attributes: { label: String(token.meta?.label) } };
    default:
      return {
        ...base,
        type: token.hidden ? 'tight' : 'element',
        attributes: { start: attribute('start'), align: attribute('style')?.split(':')[1] },
      };
  }
}

function leafOf(token: Token, inCell: boolean): Node {
  const { content } = token;
  switch (token.type) {
    case 'fence':
    case 'code_block':
      return { type: 'code', code: content, language: token.info.trim().split(/\s/, 1)[0]! };
    case 'code_inline':
      return { type: 'element', tag: 'code', attributes: {}, children: [content] };
    case 'tex':
      return { type: 'tex', tex: content, raw: token.markup, display: !!token.meta?.display };
    case 'image': {
      // A link, because to fetch it would tell its server what the reader has open.
      const attributes = { href: token.attrGet('src')?.toString() };
      const children = [content ? `[image: ${content}]` : '[image]'];
      return { type: 'link', tag: 'a', attributes, children };
    }
    case 'footnote_ref':
      return { type: 'note-mark', label: String(token.meta?.label) };
    case 'break_tag':
      // A cell has no other way to break a line.
      return inCell ? { type: 'br' } : content;
    case 'softbreak':
      return '\n';
    case 'hardbreak':
      return { type: 'br' };
    case 'hr':
      return { type: 'hr' };
    default:
      return content;
  }
}
