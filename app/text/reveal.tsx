import type { ReactNode } from 'react';
import './text.css';

/** What has no shape, looks like a plain space, or reorders its neighbours. */
const UNSEEN = /(?![ \t\n])[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/u;
/** The joiner and the selector that an emoji is made of show in its shape. */
const OF_EMOJI =
  /(?<=\p{Extended_Pictographic})\ufe0f|(?<=\p{Extended_Pictographic}[\ufe0f\p{Emoji_Modifier}]?)\u200d(?=\p{Extended_Pictographic})/u;
const UNSEEN_RUN = new RegExp(`((?:(?!${OF_EMOJI.source})${UNSEEN.source})+)`, 'u');

const codeOf = (character: string): string =>
  `‹U+${character.codePointAt(0)!.toString(16).toUpperCase().padStart(4, '0')}›`;

/** For text that someone is asked to approve: each such character is replaced by its code. */
export function reveal(text: string): ReactNode[] {
  return text.split(UNSEEN_RUN).map((run, index) =>
    index % 2 === 0 ? (
      run
    ) : (
      <mark key={index} className="unseen" title="Invisible character">
        {Array.from(run, codeOf).join('')}
      </mark>
    ),
  );
}
