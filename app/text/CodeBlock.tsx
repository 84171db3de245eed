import { memo } from 'react';
import { CopyButton } from '../ui/CopyButton.tsx';
import { piecesOf } from './cut.ts';
import { onDemand } from './onDemand.ts';
import { Piece } from './Piece.tsx';
import { useTurn } from './useTurn.ts';

/** About 250 KB. Colours for more would make the whole page slow. */
const COLOURED_PIECES = 60;

const useHighlighter = onDemand(() => import('./highlight.ts'));

interface Props {
  code: string;
  language: string;
}

export const CodeBlock = memo(function CodeBlock({ code, language }: Props) {
  return (
    <div className="code-block" dir="ltr">
      <div className="code-head">
        <span>{language}</span>
        <CopyButton text={code} label="Copy code" />
      </div>
      <pre tabIndex={0}>
        <code>
          {piecesOf(code).map((piece, index) => (
            <Code key={index} index={index} code={piece} language={language} />
          ))}
        </code>
      </pre>
    </div>
  );
});

const Code = memo(function Code({ index, code, language }: Props & { index: number }) {
  const highlighter = useHighlighter(language !== '' && index < COLOURED_PIECES);
  const turn = useTurn(500 + 12 * code.length, !!highlighter);
  return (
    <Piece index={index} text={code}>
      {turn && highlighter ? highlighter.highlight(code, language) : code}
    </Piece>
  );
});
