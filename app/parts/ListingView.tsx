import { memo } from 'react';
import { reveal } from '../text/reveal.tsx';
import { useTurn } from '../text/useTurn.ts';
import type { Line, Listing } from './lines.ts';
import './parts.css';

const RUN = 200;

export const ListingView = memo(function ListingView({ listing }: { listing: Listing }) {
  const { heading, remark, lines, prose } = listing;
  return (
    <div className={prose ? 'listing prose' : 'listing'} dir="ltr">
      {(heading || remark) && (
        <p className="listing-head">
          <span>{reveal(heading ?? '')}</span> <small>{remark}</small>
        </p>
      )}
      <Lines lines={lines.slice(0, RUN)} />
      {Array.from({ length: Math.ceil(lines.length / RUN) - 1 }, (_, index) => (
        <LaterLines key={index} lines={lines.slice((index + 1) * RUN, (index + 2) * RUN)} />
      ))}
    </div>
  );
});

function LaterLines({ lines }: { lines: readonly Line[] }) {
  return useTurn(100 * lines.length) ? <Lines lines={lines} /> : <p className="line note">…</p>;
}

function Lines({ lines }: { lines: readonly Line[] }) {
  return lines.map(({ kind, text }, index) => {
    const Tag = kind === 'added' ? 'ins' : kind === 'removed' ? 'del' : 'div';
    return (
      <Tag key={index} className={`line ${kind}`}>
        {reveal(text)}
      </Tag>
    );
  });
}
