import { memo, useEffect, useState } from 'react';
import { Boundary } from '../ui/Boundary.tsx';
import { KeepSelection } from './KeepSelection.tsx';
import { Blocks } from './markdown/Nodes.tsx';
import { readOn } from './markdown/reading.ts';
import { PlainText } from './PlainText.tsx';
import './markdown.css';

export const Markdown = memo(function Markdown({ text }: { text: string }) {
  return (
    <Boundary fallback={<PlainText text={text} />}>
      <Formatted text={text} />
    </Boundary>
  );
});

function Formatted({ text }: { text: string }) {
  const [reading, setReading] = useState(() => readOn(text));
  if (reading.text !== text) setReading(readOn(text, reading));

  useEffect(() => {
    if (reading.done) return;
    const frame = requestAnimationFrame(() => setReading((last) => readOn(last.text, last)));
    return () => cancelAnimationFrame(frame);
  }, [reading]);

  return (
    <KeepSelection className="markdown" aria-busy={!reading.done || undefined}>
      <Blocks nodes={reading.blocks} />
      {reading.unformatted && <PlainText text={reading.unformatted} />}
    </KeepSelection>
  );
}
