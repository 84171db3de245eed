import { useEffect, useId, useMemo, useState } from 'react';
import type { PendingRequest } from 'throughline';
import { type Listing, listingOf, textLines } from '../parts/lines.ts';
import { reveal } from '../text/reveal.tsx';
import { inOrder, type Option, suggestedOf } from './choices.ts';
import { Excerpt } from './Excerpt.tsx';

/** A click that comes sooner was aimed at whatever stood there before. */
const ARMING_MS = 600;

interface Props {
  request: Extract<PendingRequest, { type: 'permission' }>;
  onAnswer: (optionId: string) => void;
}

export function Permission({ request, onAnswer }: Props) {
  const { title, previews, detail, options } = request;
  const listings = useMemo((): Listing[] => {
    if (previews?.length) return previews.map(listingOf);
    return detail ? [{ lines: textLines(detail) }] : [];
  }, [previews, detail]);
  const armed = useArmed(useMemo(() => JSON.stringify(request), [request]));
  const suggested = suggestedOf(options);

  return (
    <>
      <p className="request-kind">Permission needed</p>
      <Excerpt title={title} listings={listings} input={previews?.length ? detail : undefined} />
      <div className="actions">
        {inOrder(options).map((option) => (
          <Choice
            key={option.id}
            option={option}
            suggested={option === suggested}
            armed={armed}
            onChoose={() => onAnswer(option.id)}
          />
        ))}
      </div>
    </>
  );
}

/** Whether `content` has been on show for long enough to have been seen. */
function useArmed(content: string): boolean {
  const [seen, setSeen] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setSeen(content), ARMING_MS);
    return () => clearTimeout(timer);
  }, [content]);
  return seen === content;
}

interface ChoiceProps {
  option: Option;
  suggested: boolean;
  armed: boolean;
  onChoose: () => void;
}

function Choice({ option: { label, allows, lasting }, suggested, armed, onChoose }: ChoiceProps) {
  const scopeId = useId();
  const scope = lasting ? 'also later calls' : allows && lasting === false ? 'this time' : '';
  return (
    <button
      className={suggested ? 'primary' : undefined}
      aria-disabled={!armed}
      aria-describedby={scope ? scopeId : undefined}
      data-allows={allows}
      // A slow double click can outlast the arming.
      onClick={({ detail: clicks }) => armed && clicks < 2 && onChoose()}
    >
      <span>{reveal(label)}</span>
      {scope && (
        <small id={scopeId} aria-hidden>
          {scope}
        </small>
      )}
    </button>
  );
}
