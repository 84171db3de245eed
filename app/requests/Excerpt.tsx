import { useLayoutEffect, useMemo, useRef, useState } from 'react';
import { count } from '../format.ts';
import { type Listing, textLines } from '../parts/lines.ts';
import { ListingView } from '../parts/ListingView.tsx';
import { reveal } from '../text/reveal.tsx';
import { Dialog } from '../ui/Dialog.tsx';
import { Icon } from '../ui/Icon.tsx';

/** More than any card has room for. */
const MAX_LINES = 150;

interface Props {
  title: string;
  listings: readonly Listing[];
  /** The call's whole input. It may hold more than the listings do, such as leave to skip a sandbox. */
  input?: string;
}

/**
 * As much of a request as there is room for. It does not scroll, because a box that does can look
 * whole. If anything is out of sight it says so, and opens all of it.
 */
export function Excerpt({ title, listings, input }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const [overflows, setOverflows] = useState(false);
  const [open, setOpen] = useState(false);
  const starts = useMemo(() => listings.map(startOf), [listings]);
  const lines = listings.reduce((sum, listing) => sum + listing.lines.length, 0);
  const cut = overflows || starts.some((start, index) => start !== listings[index]);

  useLayoutEffect(() => {
    const box = frame.current!;
    const content = box.firstElementChild!;
    const measure = (): void => setOverflows(content.clientHeight > box.clientHeight + 1);
    const observer = new ResizeObserver(measure);
    observer.observe(box);
    observer.observe(content);
    measure();
    return () => observer.disconnect();
  }, []);

  return (
    <>
      <div ref={frame} className="excerpt" data-cut={cut}>
        <div>
          <Asked title={title} listings={starts} />
          {input && (
            <button
              className="quiet small show-input"
              aria-haspopup="dialog"
              onClick={() => setOpen(true)}
            >
              Show full input
            </button>
          )}
        </div>
        {cut && (
          <button className="small show-all" aria-haspopup="dialog" onClick={() => setOpen(true)}>
            <Icon name="alert" /> Cut short. Show all{lines > 1 && ` ${count(lines, 'line')}`}
          </button>
        )}
      </div>
      {open && (
        <Dialog title="The whole request" className="whole-request" onClose={() => setOpen(false)}>
          <div className="dialog-body" tabIndex={0}>
            <Asked title={title} listings={listings} />
            {input && <ListingView listing={{ heading: 'Full input', lines: textLines(input) }} />}
          </div>
        </Dialog>
      )}
    </>
  );
}

const startOf = (listing: Listing): Listing =>
  listing.lines.length > MAX_LINES
    ? { ...listing, lines: listing.lines.slice(0, MAX_LINES) }
    : listing;

function Asked({ title, listings }: Props) {
  // Some agents title a command with the command.
  const repeats = listings.some(({ lines }) => lines.map(({ text }) => text).join('\n') === title);
  return (
    <div className="asked">
      {title && !repeats && <h2>{reveal(title)}</h2>}
      {listings.map((listing, index) => (
        <ListingView key={index} listing={listing} />
      ))}
    </div>
  );
}
