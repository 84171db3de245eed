// Work that can wait, such as colouring code, shares an allowance for each frame. What fits is done
// at once, so nothing flickers in an ordinary reply. The rest takes its turn in the next frames.
import { useEffect, useState } from 'react';

/** In the cost of laying out one character of plain text. */
const ALLOWANCE = 64_000;

const waiting = new Set<{ readonly cost: number; readonly start: () => void }>();
let left = ALLOWANCE;
let frame: number | undefined;

function spend(cost: number): boolean {
  frame ??= requestAnimationFrame(nextFrame);
  if (left <= 0) return false;
  left -= cost;
  return true;
}

function nextFrame(): void {
  [frame, left] = [undefined, ALLOWANCE];
  for (const work of waiting) {
    if (!spend(work.cost)) return;
    waiting.delete(work);
    work.start();
  }
}

/** Whether work of this cost may be done now. Once true, it stays true. */
export function useTurn(cost: number, wanted = true): boolean {
  const [granted, setGranted] = useState(() => wanted && spend(cost));

  useEffect(() => {
    if (granted || !wanted) return;
    const work = { cost, start: () => setGranted(true) };
    waiting.add(work);
    frame ??= requestAnimationFrame(nextFrame);
    return () => void waiting.delete(work);
  }, [granted, wanted, cost]);

  return granted;
}
