import type { Paging, Side } from './usePaging.ts';

/** Fixed, so that a change of state at an edge moves no row. */
export const EDGE_PX = 84;

const WORDS = {
  older: { offline: 'Older messages need a connection', cross: 'Skip to earlier messages' },
  newer: { offline: 'Newer messages need a connection', cross: 'Skip to later messages' },
};

interface Props {
  side: Side;
  paging: Paging;
  onLoad: () => void;
  /** Set if a gap lies here, with stored rows on its other side. */
  onCross?: () => void;
}

/** An end of the window, past which the session has more. */
export function Edge({ side, paging, onLoad, onCross }: Props) {
  return (
    <div
      className="edge column"
      style={{ height: EDGE_PX }}
      data-side={side}
      data-gap={!!onCross || undefined}
    >
      {paging.state === 'loading' && (
        <p>
          <span className="spinner" /> Loading {side} messages…
        </p>
      )}
      {paging.state === 'offline' && (
        <p>{onCross ? 'Messages are missing here until you are online' : WORDS[side].offline}</p>
      )}
      {paging.state === 'failed' && <p title={paging.message}>{paging.message}</p>}
      {paging.state !== 'loading' && !(onCross && paging.state === 'offline') && (
        <button className="small" onClick={onLoad}>
          {paging.state === 'offline' ? 'Try again' : `Load ${side} messages`}
        </button>
      )}
      {onCross && paging.state !== 'loading' && (
        <button className="small" onClick={onCross}>
          {WORDS[side].cross}
        </button>
      )}
    </div>
  );
}

export function Start() {
  return (
    <p className="edge" style={{ height: EDGE_PX }}>
      Start of the session
    </p>
  );
}
