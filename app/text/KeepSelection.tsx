import { Component, createRef, type HTMLAttributes } from 'react';

/** One end of the selection, and how to find it again if its node is replaced. */
interface Point {
  readonly node: Node;
  readonly offset: number;
  /** The text before it in its node. */
  readonly lead: string | undefined;
  readonly place?: Place;
}

/** Which of the root's children a point is in, that child's text, and the index in it. */
interface Place {
  readonly child: number;
  readonly text: string;
  readonly index: number;
}

/** How many characters around a point are compared, and how far it may have moved. */
const NEAR = 32;

interface Held {
  readonly selection?: readonly [anchor: Point, focus: Point];
  readonly link?: HTMLAnchorElement;
}

/**
 * A `div` for text that grows. React sets a text node whole, which takes the selection out of it,
 * and a closing `**` replaces nodes. This puts the selection back, and the focus on its link. It is
 * a class because no hook runs just before the page changes.
 */
export class KeepSelection extends Component<HTMLAttributes<HTMLDivElement>> {
  readonly #root = createRef<HTMLDivElement>();

  override getSnapshotBeforeUpdate(): Held {
    const root = this.#root.current!;
    const active = document.activeElement;
    const link = active instanceof HTMLAnchorElement && root.contains(active) ? active : undefined;
    const { anchorNode, anchorOffset, focusNode, focusOffset } = getSelection()!;
    if (!root.contains(anchorNode) && !root.contains(focusNode)) return { link };
    const anchor = pointAt(root, anchorNode!, anchorOffset);
    return { link, selection: [anchor, pointAt(root, focusNode!, focusOffset)] };
  }

  override componentDidUpdate(_props: unknown, _state: unknown, { selection, link }: Held): void {
    const root = this.#root.current!;
    if (link && !link.isConnected) {
      [...root.querySelectorAll('a')]
        .findLast(({ href }) => href === link.href)
        ?.focus({ preventScroll: true });
    }
    if (!selection) return;

    const [anchor, focus] = [find(root, selection[0]), find(root, selection[1])];
    const now = getSelection()!;
    const isSame = ([node, offset]: Position, other: Node | null, otherOffset: number): boolean =>
      node === other && offset === otherOffset;
    if (!anchor || !focus) return;
    if (isSame(anchor, now.anchorNode, now.anchorOffset)) {
      if (isSame(focus, now.focusNode, now.focusOffset)) return;
    }
    now.setBaseAndExtent(...anchor, ...focus);
  }

  override render() {
    return <div ref={this.#root} {...this.props} />;
  }
}

type Position = [node: Node, offset: number];

function pointAt(root: Element, node: Node, offset: number): Point {
  const point = { node, offset, lead: node.nodeValue?.slice(0, offset) };
  const child = [...root.childNodes].findIndex((one) => one.contains(node));
  if (child < 0) return point;
  const range = new Range();
  range.setStart(root.childNodes[child]!, 0);
  range.setEnd(node, offset);
  const text = root.childNodes[child]!.textContent!;
  return { ...point, place: { child, text, index: range.toString().length } };
}

function find(root: Element, { node, offset, lead, place }: Point): Position | undefined {
  const stands =
    lead === undefined ? offset <= node.childNodes.length : node.nodeValue!.startsWith(lead);
  if (node.isConnected && stands) return [node, offset];

  const child = place && root.childNodes[place.child];
  if (!child) return undefined;
  const texts = document.createNodeIterator(child, NodeFilter.SHOW_TEXT);
  let left = movedIndex(place, child.textContent!);
  for (let text = texts.nextNode(); text; text = texts.nextNode()) {
    if (left <= text.nodeValue!.length) return [text, left];
    left -= text.nodeValue!.length;
  }
  return [child, child.childNodes.length];
}

/** Marks before a point vanish as they take effect. It goes where most of its surroundings are. */
function movedIndex({ text, index }: Place, now: string): number {
  function likeness(at: number): number {
    let [before, after] = [0, 0];
    while (before < NEAR && text[index - before - 1] === now[at - before - 1]) before++;
    while (after < NEAR && text[index + after] === now[at + after]) after++;
    return before + after;
  }
  let best = index;
  for (let at = index - 1; at >= Math.max(0, index - NEAR); at--) {
    if (likeness(at) > likeness(best)) best = at;
  }
  return best;
}
