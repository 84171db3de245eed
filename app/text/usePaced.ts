import { useEffect, useRef, useState } from 'react';

/** Below this, showing every update costs less than pacing them. */
const SHORT = 1000;

/** Follows a streaming text, less often the longer it is, and always ends on its last value. */
export function usePaced(text: string): string {
  const [shown, setShown] = useState(text);
  const shownAt = useRef(0);

  useEffect(() => {
    if (text === shown) return;
    const pauseMs = Math.min(40 + text.length / 200, 300);
    const timer = setTimeout(
      () => {
        shownAt.current = performance.now();
        setShown(text);
      },
      shownAt.current + pauseMs - performance.now(),
    );
    return () => clearTimeout(timer);
  }, [text, shown]);

  return text.length < SHORT || shown.length < SHORT ? text : shown;
}
