// Just enough of a page for React. The rest of the globals stay Node's, which the worker needs.
import { Window } from 'happy-dom';
import { flushSync } from 'react-dom';
import { createRoot } from 'react-dom/client';
import { onTestFinished } from 'vitest';

const window = new Window();
Object.assign(globalThis, { window, document: window.document });

export const newElement = () => window.document.createElement('div');

/** `render(props)` shows `elementFor(props)` at once. */
export function mount(elementFor) {
  const root = createRoot(newElement());
  onTestFinished(() => root.unmount());
  return {
    render: (props) => flushSync(() => root.render(elementFor(props))),
    unmount: () => root.unmount(),
  };
}
