import type { ComponentProps, MouseEvent } from 'react';
import { useStore } from 'throughline/react';
import { createStore } from './store.ts';

const path = createStore(location.pathname);
addEventListener('popstate', () => path.set(location.pathname));

export const sessionPath = (id: string): string => `/s/${encodeURIComponent(id)}`;

export function navigate(to: string): void {
  if (to !== location.pathname) history.pushState(null, '', to);
  path.set(location.pathname);
}

export function useOpenSessionId(): string | undefined {
  const encoded = /^\/s\/([^/]+)\/?$/.exec(useStore(path))?.[1];
  try {
    return encoded && decodeURIComponent(encoded);
  } catch {
    // A mangled link names a session that the Host does not have.
    return encoded;
  }
}

export function Link(props: ComponentProps<'a'> & { href: string }) {
  function follow(event: MouseEvent): void {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(props.href);
  }
  return <a {...props} onClick={follow} />;
}
