import type { Json } from '../model.ts';

/** A quote, bracket, comma or colon; or a number or literal. */
const TOKEN = /\s*(?:(["{}[\],:])|([^\s"{}[\],:]+))/y;
/** Some more of a string, up to its closing quote or an escape that is not whole yet. */
const CHARACTERS = /(?:[^"\\]+|\\u[\da-fA-F]{4}|\\[^u]){0,1000}/y;
const LITERALS = ['true', 'false', 'null'];

/** So many texts can grow side by side, as in parallel tool calls, and each be read only once. */
const REMEMBERED = 16;
/** The latest first. Nothing says when a text has ended, so they are left to the collector. */
let readers: WeakRef<Reader>[] = [];

/**
 * The value that the start of a JSON text spells so far, such as a tool's input in mid-stream.
 * Of a text that has grown only the growth is parsed, and what was whole keeps its identity.
 */
export function readPartialJson(text: string): Json | undefined {
  const known = readers.find((each) => each.deref()?.canGoOnWith(text));
  const reader = known?.deref() ?? new Reader();
  const others = readers.filter((each) => each !== known).slice(0, REMEMBERED - 1);
  try {
    const value = reader.read(text);
    readers = [known ?? new WeakRef(reader), ...others];
    return value;
  } catch {
    // A model is writing something other than JSON.
    readers = others;
    return undefined;
  }
}

/** An array or object whose end has not come. An object's items are its entries. */
interface Open {
  readonly closer: ']' | '}';
  readonly items: Json[];
  /** Of the entry whose value comes next. */
  key?: string;
}

class Reader {
  #text = '';
  #at = 0;
  /** The innermost last. The first is no part of the text: its one item is the whole value. */
  readonly #open: Open[] = [{ closer: ']', items: [] }];
  #expects: 'value' | 'key' | ':' | ',' = 'value';
  /** What has come of a string whose closing quote has not. */
  #string: string | undefined;

  canGoOnWith(text: string): boolean {
    // Comparing a slice is one memcmp, where `startsWith` goes by character.
    return text.length >= this.#text.length && text.slice(0, this.#text.length) === this.#text;
  }

  /** Throws if the text cannot be the start of any JSON. */
  read(text: string): Json | undefined {
    this.#text = text;
    while (this.#string === undefined ? this.#readToken() : this.#readString());
    let value = this.#expects === 'value' ? (this.#string ?? this.#wordSoFar()) : undefined;
    for (const open of this.#open.toReversed()) {
      value = closed(open, open.items.concat(value === undefined ? [] : [itemOf(open, value)]));
    }
    return (value as Json[])[0];
  }

  /** Both return false when the rest has to wait for more text. */
  #readString(): boolean {
    CHARACTERS.lastIndex = this.#at;
    const [characters] = CHARACTERS.exec(this.#text)!;
    const string = (this.#string += JSON.parse(`"${characters}"`) as string);
    this.#at += characters.length;
    if (this.#text[this.#at] !== '"') return characters !== '';
    this.#at++;
    this.#string = undefined;
    if (this.#expects === 'key') [this.#open.at(-1)!.key, this.#expects] = [string, ':'];
    else this.#add(string);
    return true;
  }

  #readToken(): boolean {
    TOKEN.lastIndex = this.#at;
    const [, mark, word] = TOKEN.exec(this.#text) ?? [];
    if (!mark && (!word || TOKEN.lastIndex === this.#text.length)) return false;
    this.#at = TOKEN.lastIndex;
    const open = this.#open.at(-1)!;
    const isNested = this.#open.length > 1;
    const expects = this.#expects;
    const mayEnd = isNested && (expects === ',' || (open.items.length === 0 && !('key' in open)));
    if (mark === '"' && (expects === 'key' || expects === 'value')) this.#string = '';
    else if (mark === open.closer && mayEnd) this.#add(closed(this.#open.pop()!, open.items));
    else if (mark === expects && isNested) {
      this.#expects = mark === ',' && open.closer === '}' ? 'key' : 'value';
    } else if (expects === 'value' && (mark === '{' || mark === '[')) {
      this.#open.push({ closer: mark === '{' ? '}' : ']', items: [] });
      this.#expects = mark === '{' ? 'key' : 'value';
    } else if (expects === 'value' && word) this.#add(JSON.parse(word) as Json);
    else throw new SyntaxError(`JSON cannot go on with ${mark ?? word}.`);
    return true;
  }

  #add(value: Json): void {
    const open = this.#open.at(-1)!;
    open.items.push(itemOf(open, value));
    this.#expects = ',';
  }

  /** The number or literal that the text ends in, which may yet grow. */
  #wordSoFar(): Json | undefined {
    const word = this.#text.slice(this.#at).trim();
    const whole = word && (LITERALS.find((it) => it.startsWith(word)) ?? /^.*\d/.exec(word)?.[0]);
    return whole ? (JSON.parse(whole) as Json) : undefined;
  }
}

function itemOf({ key }: Open, value: Json): Json {
  return key === undefined ? value : [key, value];
}

function closed({ closer }: Open, items: Json[]): Json {
  return closer === ']' ? items : Object.fromEntries(items as [string, Json][]);
}
