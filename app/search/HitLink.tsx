import { Fragment, memo } from 'react';
import { when } from '../format.ts';
import { Link, sessionPath } from '../router.tsx';
import { found } from './found.ts';
import type { Hit } from './useSearch.ts';

/** How much of the snippet stays before its first match, so that two short lines show the match. */
const LEAD = 24;

interface Props {
  id: string;
  hit: Hit;
  title: string;
  tabbable: boolean;
}

export const HitLink = memo(function HitLink({ id, hit, title, tabbable }: Props) {
  const { sessionId, key, snippet, marks, time } = hit;
  const words = marks.map(([start, end]) => snippet.slice(start, end));
  const lead = Array.from(snippet.slice(0, marks[0]?.[0] ?? 0));

  return (
    <Link
      className="session-link hit"
      href={sessionPath(sessionId)}
      tabIndex={tabbable ? 0 : -1}
      data-entry={id}
      onClick={() => found.set({ sessionId, key, words })}
    >
      <span className="session-title" dir="auto">
        {title}
      </span>
      <time aria-hidden>{when(time)}</time>
      <span className="snippet" dir="auto">
        {lead.length > LEAD && '…'}
        {lead.slice(-LEAD).join('')}
        {marks.map(([, end], index) => (
          <Fragment key={index}>
            <mark>{words[index]}</mark>
            {snippet.slice(end, marks[index + 1]?.[0])}
          </Fragment>
        ))}
        {marks.length === 0 && snippet}
      </span>
    </Link>
  );
});
