import { memo, useLayoutEffect, useRef } from 'react';
import { onDemand } from './onDemand.ts';
import { useTurn } from './useTurn.ts';

const useTypesetter = onDemand(() => import('./typeset.ts'));

interface Props {
  tex: string;
  /** With its delimiters. It shows until the formula is typeset, and if it cannot be. */
  raw: string;
  display: boolean;
}

export const Tex = memo(function Tex({ tex, raw, display }: Props) {
  const target = useRef<HTMLSpanElement>(null);
  const typesetter = useTypesetter(true);
  const turn = useTurn(1000 + 200 * tex.length, !!typesetter);

  useLayoutEffect(() => {
    const span = target.current!;
    if (!turn || !typesetter?.typeset(tex, display, span)) span.textContent = raw;
  }, [tex, raw, display, turn, typesetter]);

  // A wide formula scrolls, so the keyboard must reach it.
  return (
    <span
      ref={target}
      className={display ? 'tex display' : 'tex'}
      dir="ltr"
      data-raw={raw}
      data-unsettled={!turn || undefined}
      tabIndex={display ? 0 : undefined}
    />
  );
});
