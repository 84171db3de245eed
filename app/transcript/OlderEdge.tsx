import type { Paging } from './useOlder.ts';

/** Fixed, so that a change of state up here moves no row. */
export const EDGE_PX = 64;

interface Props {
  hasOlder: boolean;
  paging: Paging;
  onLoad: () => void;
}

export function OlderEdge({ hasOlder, paging, onLoad }: Props) {
  return (
    <div className="older-edge" style={{ height: EDGE_PX }}>
      {!hasOlder ? (
        <p>Start of the session</p>
      ) : paging.state === 'loading' ? (
        <p>
          <span className="spinner" /> Loading older messages…
        </p>
      ) : (
        <>
          {paging.state === 'offline' && <p>Older messages need a connection</p>}
          {paging.state === 'failed' && <p title={paging.message}>{paging.message}</p>}
          <button className="small" onClick={onLoad}>
            {paging.state === 'offline' ? 'Try again' : 'Load older messages'}
          </button>
        </>
      )}
    </div>
  );
}
