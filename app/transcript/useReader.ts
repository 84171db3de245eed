import { type RefObject, useCallback, useEffect, useRef, useState } from 'react';
import type { Session, SessionSnapshot } from 'throughline';
import { scope } from '../identity.ts';
import { type Found, found } from '../search/found.ts';
import { placeIn, readPlace, savePlace } from './place.ts';
import type { Aim } from './useAim.ts';
import { useFollow } from './useFollow.ts';
import { useWindow } from './useWindow.ts';

/** How far below the top of the view a hit is put, so that what led to it shows. */
const HIT_MARGIN_PX = 120;

const toAim = ({ key, words }: Found): Aim => ({
  key,
  words,
  offset: -HIT_MARGIN_PX,
  unfold: true,
});

/**
 * Where the reader is, which is one of three: following the end, reading a row further up, or on the
 * way to an `aim` (their place from last time, a search hit, or the other side of a gap).
 */
export function useReader(
  session: Session,
  snapshot: SessionSnapshot,
  log: RefObject<HTMLElement | null>,
  hit: Found | undefined,
) {
  const [name] = useState(() => `${scope.getSnapshot().keys}${JSON.stringify(session.id)} place`);
  const [aim, setAim] = useState(() => (hit ? toAim(hit) : readPlace(name)));
  const [reading, setReading] = useState<string>();
  const follow = useFollow(log, { start: !aim, atEnd: !aim && !snapshot.hasNewer });
  const { following, pause, resume } = follow;

  const goTo = useCallback(
    (place: Aim) => {
      pause();
      setAim(place);
    },
    [pause],
  );
  const showLatest = useCallback(() => {
    setAim(undefined);
    resume();
  }, [resume]);

  useEffect(
    () =>
      found.subscribe(() => {
        const next = found.getSnapshot();
        if (next?.sessionId === session.id) goTo(toAim(next));
      }),
    [session, goTo],
  );

  const key = aim?.key ?? (following ? undefined : reading);
  const { shown, arrived } = useWindow(session, snapshot, { key, latest: following }, showLatest);

  // A frame after the scroll, when the virtual list has drawn the rows that are now in view.
  const request = useRef(0);
  const note = useCallback(() => {
    cancelAnimationFrame(request.current);
    if (aim) return;
    request.current = requestAnimationFrame(() => {
      const place = following || !log.current ? undefined : placeIn(log.current);
      setReading(place?.key);
      savePlace(name, place);
    });
  }, [aim, following, log, name]);
  useEffect(() => {
    note();
    return () => cancelAnimationFrame(request.current);
  }, [note]);

  function reached(): void {
    setReading(aim?.key);
    setAim(undefined);
  }

  return {
    ...follow,
    shown,
    aim: arrived ? aim : undefined,
    travelling: !!aim,
    goTo,
    showLatest,
    note,
    reached,
  };
}
