import { memo } from 'react';
import { piecesOf } from './cut.ts';
import { KeepSelection } from './KeepSelection.tsx';
import { Piece } from './Piece.tsx';

const PlainPiece = memo(Piece);

export const PlainText = memo(function PlainText({ text }: { text: string }) {
  return (
    <KeepSelection className="plain">
      {piecesOf(text).map((piece, index) => (
        <PlainPiece key={index} index={index} text={piece} />
      ))}
    </KeepSelection>
  );
});
