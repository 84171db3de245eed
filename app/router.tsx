// The page stays at the root of its prefix, and the query says what is open. So relative URLs hold
// under any prefix, and a session's id can be anything, `..` included.
import type { ComponentProps, MouseEvent } from 'react';
import { useStore } from 'throughline/react';
import { createStore } from './store.ts';

const query = createStore(location.search);
addEventListener('popstate', () => query.set(location.search));

export const LIST_PATH = './';
export const sessionPath = (id: string): string => `./?${new URLSearchParams({ s: id })}`;

export function navigate(to: string): void {
  if (new URL(to, location.href).href !== location.href) history.pushState(null, '', to);
  query.set(location.search);
}

export const onNavigate = query.subscribe;

export function useOpenSessionId(): string | undefined {
  return new URLSearchParams(useStore(query)).get('s') || undefined;
}

export function Link({ onClick, ...props }: ComponentProps<'a'> & { href: string }) {
  function follow(event: MouseEvent<HTMLAnchorElement>): void {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(props.href);
    onClick?.(event);
  }
  return <a {...props} onClick={follow} />;
}
