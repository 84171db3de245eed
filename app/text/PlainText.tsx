import { memo } from 'react';
import { plainBlocks } from './blocks.ts';
import './text.css';

export const PlainText = memo(function PlainText({ text }: { text: string }) {
  const blocks = plainBlocks(text);
  return (
    <div className="plain" dir="auto">
      {blocks.length === 1
        ? text
        : blocks.map((block, index) => <Block key={index} text={block} />)}
    </div>
  );
});

const Block = memo(function Block({ text }: { text: string }) {
  const lines = Math.max(text.split('\n').length, Math.ceil(text.length / 90));
  return (
    <div className="plain-block" style={{ containIntrinsicHeight: `auto ${lines * 1.6}em` }}>
      {text}
    </div>
  );
});
