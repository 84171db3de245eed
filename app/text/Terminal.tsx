import { memo } from 'react';
import { piecesOf } from './cut.ts';
import { coloursAfter, settle, withoutColours } from './escapes.ts';
import { KeepSelection } from './KeepSelection.tsx';
import { onDemand } from './onDemand.ts';
import { Piece } from './Piece.tsx';
import { useTurn } from './useTurn.ts';

const useAnsi = onDemand(() => import('./ansi.tsx'));

/** What a program printed. */
export const Terminal = memo(function Terminal({ output }: { output: string }) {
  const pieces = piecesOf(settle(output));
  return (
    <KeepSelection className="plain">
      {pieces.map((piece, index) => (
        <Printed key={index} index={index} text={piece} previous={pieces[index - 1] ?? ''} />
      ))}
    </KeepSelection>
  );
});

interface PrintedProps {
  index: number;
  text: string;
  previous: string;
}

const Printed = memo(function Printed({ index, text, previous }: PrintedProps) {
  const coded = coloursAfter(previous) + text;
  const bare = withoutColours(text);
  const ansi = useAnsi(coded !== bare);
  const turn = useTurn(6 * text.length, !!ansi);
  return (
    <Piece index={index} text={bare}>
      {turn && ansi ? ansi.colour(coded) : bare}
    </Piece>
  );
});
