import { useEffect, useRef } from 'react';
import type { Row, Session } from 'throughline';
import { highlight } from '../search/highlight.ts';
import { Activity } from './Activity.tsx';
import { type Item, keyOf } from './items.ts';
import { Message } from './Message.tsx';

interface Props {
  session: Session;
  item: Item;
  /** Whether a row that says it is streaming can still grow. */
  live: boolean;
  /** Set on the row that a search has found. */
  words: readonly string[] | undefined;
  onFold: (run: readonly Row[], open: boolean) => void;
}

export function ItemView({ session, item, live, words, onFold }: Props) {
  const element = useRef<HTMLDivElement>(null);
  useEffect(
    () => (words && element.current ? highlight(element.current, words) : undefined),
    [words],
  );

  return (
    <div
      ref={element}
      data-item={item.key}
      data-key={keyOf(item)}
      data-step={(item.type === 'row' && item.step) || undefined}
      data-found={words && true}
    >
      {item.type === 'activity' ? (
        <Activity
          rows={item.rows}
          open={item.open}
          onToggle={() => onFold(item.rows, !item.open)}
        />
      ) : // One component in one place, so that a pending prompt becomes its row without a flicker.
      item.type === 'row' ? (
        <Message
          session={session}
          row={item.row}
          step={item.step}
          cut={!live && !!item.row.streaming}
        />
      ) : (
        <Message session={session} prompt={item.prompt} />
      )}
    </div>
  );
}
