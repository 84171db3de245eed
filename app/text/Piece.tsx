import type { ReactNode } from 'react';
import { useTurn } from './useTurn.ts';
import './text.css';

/** About 500 KB. To lay out megabytes would take seconds, so later pieces wait to be scrolled to. */
const LAID_OUT_PIECES = 128;

interface Props {
  index: number;
  text: string;
  /** The text with its colours, if it has any. */
  children?: ReactNode;
}

/**
 * One piece of a long text. Its height is a guess only until its turn to be laid out. If that waited
 * until it was scrolled to, the page would jump by the error of each guess.
 */
export function Piece({ index, text, children = text }: Props) {
  const lines = text.split('\n').length;
  const laidOut = useTurn(text.length + 20 * lines, index < LAID_OUT_PIECES);
  const guess = Math.max(lines, Math.ceil(text.length / 90));
  return (
    <span
      className="piece"
      data-unsettled={(!laidOut && index < LAID_OUT_PIECES) || undefined}
      style={
        laidOut ? undefined : { contentVisibility: 'auto', containIntrinsicHeight: `${guess}lh` }
      }
    >
      {children}
    </span>
  );
}
