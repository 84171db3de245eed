// Reads a reply in sections of a few kilobytes. Where a section ends depends only on the text up to
// there, so a reply reads the same however it arrives. A section is parsed once, and again only if
// a label that it uses is defined later. So a new piece costs one section, and a long reply can be
// read over several frames.
import { type Definition, type Definitions, parse, type Parsed, weigh } from './parser.ts';
import { BETWEEN_BLOCKS, findSeam, joinAt, type Seam } from './seams.ts';
import { type Node, toTree } from './tree.ts';

/** How much text is searched for a seam, at first. */
const REACH = 2048;
/** What one call of `readOn` takes on: about 15 KB of prose. */
const STEP_WEIGHT = 2500;
/** Formatting more than this would make the whole page slow. It is about 600 KB of prose. */
const REPLY_WEIGHT = 100_000;

interface Section extends Omit<Parsed, 'tokens'> {
  /** The seam before it. */
  readonly seam: Seam;
  readonly source: string;
  readonly nodes: readonly Node[];
  readonly weight: number;
}

/** The sections that more text cannot lengthen, and where the next one starts. */
interface Closed {
  readonly sections: readonly Section[];
  readonly blocks: readonly Node[];
  readonly definitions: Definitions;
  readonly weight: number;
  readonly end: number;
  readonly seam: Seam;
  readonly reach: number;
}

export interface ParsedText {
  readonly text: string;
  readonly blocks: readonly Node[];
  /** The end of a reply that is too large to format. */
  readonly unformatted: string;
  /** Until it is, call `readOn` again. */
  readonly done: boolean;
  readonly closed: Closed;
}

const START: Closed = {
  sections: [],
  blocks: [],
  definitions: new Map(),
  weight: 0,
  end: 0,
  seam: BETWEEN_BLOCKS,
  reach: REACH,
};

/** Reads a step further into `text`. What `earlier` has read is kept, if `text` only adds to it. */
export function readOn(text: string, earlier?: ParsedText): ParsedText {
  const step = { left: STEP_WEIGHT };
  const begun = earlier?.text && text.startsWith(earlier.text);
  let closed = begun ? earlier.closed : { ...START, end: Number(text.startsWith('\ufeff')) };

  const isFull = (): boolean => closed.weight > REPLY_WEIGHT;
  const canClose = (): boolean => !isFull() && closed.end + closed.reach < text.length;
  while (canClose() && step.left > 0) closed = closeSection(closed, text, step);
  // The end waits for a step of its own, unless it shows already and would blink.
  if (canClose() || (step.left <= 0 && !earlier?.done)) {
    return { text, closed, blocks: closed.blocks, unformatted: '', done: false };
  }

  const rest = text.slice(closed.end);
  const open = isFull() ? undefined : sectionOf(closed.seam, rest, closed.definitions);
  closed = applyDefinitions(closed, merge(closed.definitions, open?.defines), step);

  const blocks = [...closed.blocks];
  if (open) joinAt(open.seam, blocks, open.nodes);
  return { text, closed, blocks, unformatted: open ? '' : rest, done: step.left > 0 };
}

function sectionOf(seam: Seam, source: string, known: Definitions): Section {
  const { tokens, ...labels } = parse(seam.preface + source, known);
  return { seam, source, nodes: toTree(tokens), weight: weigh(tokens), ...labels };
}

/** Closes the next section, or else widens the search for its end. */
function closeSection(closed: Closed, text: string, step: { left: number }): Closed {
  const { end, reach } = closed;
  const found = findSeam(closed.seam.preface, text.slice(end, end + reach));
  step.left -= reach / 100;
  if (!found) return { ...closed, reach: reach + Math.max(REACH / 2, reach >> 3) };

  const section = sectionOf(closed.seam, text.slice(end, end + found.at), closed.definitions);
  step.left -= section.weight;
  const blocks = [...closed.blocks];
  joinAt(section.seam, blocks, section.nodes);
  return {
    sections: [...closed.sections, section],
    blocks,
    definitions: merge(closed.definitions, section.defines),
    weight: closed.weight + section.weight,
    end: end + found.at,
    seam: found.seam,
    reach: REACH,
  };
}

/** Parses again the sections whose labels have come to mean something else. */
function applyDefinitions(closed: Closed, all: Definitions, step: { left: number }): Closed {
  const sections = closed.sections.map((section) => {
    if (step.left <= 0 || isCurrent(section, all)) return section;
    step.left -= section.weight;
    return sectionOf(section.seam, section.source, all);
  });
  if (sections.every((section, index) => section === closed.sections[index])) return closed;

  const blocks: Node[] = [];
  for (const { seam, nodes } of sections) joinAt(seam, blocks, nodes);
  return { ...closed, sections, blocks };
}

function isCurrent({ uses }: Section, all: Definitions): boolean {
  for (const [label, found] of uses) if (!isSame(found, all.get(label))) return false;
  return true;
}

function isSame(one: Definition | undefined, other: Definition | undefined): boolean {
  return typeof one === 'object' && typeof other === 'object'
    ? one.href === other.href && one.title === other.title
    : typeof one === typeof other;
}

const merge = (known: Definitions, more?: Definitions): Definitions =>
  more?.size ? new Map([...known, ...more]) : known;
