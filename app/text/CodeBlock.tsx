import { memo } from 'react';
import { useStore } from 'throughline/react';
import { createStore } from '../store.ts';
import { CopyButton } from '../ui/CopyButton.tsx';
import type { highlight } from './highlight.ts';

const HIGHLIGHT_LIMIT = 12_000;

const highlighter = createStore<typeof highlight | undefined>(undefined);
let requested = false;

function loadHighlighter(): void {
  if (requested) return;
  requested = true;
  import('./highlight.ts').then(
    (module) => highlighter.set(module.highlight),
    // After an update an old tab cannot load it, and shows code in one colour.
    () => {},
  );
}

interface Props {
  code: string;
  language: string | undefined;
}

export const CodeBlock = memo(function CodeBlock({ code, language }: Props) {
  const colour = useStore(highlighter);
  const coloured = language && code.length < HIGHLIGHT_LIMIT ? colour?.(code, language) : undefined;

  return (
    <div className="code-block" ref={loadHighlighter}>
      <div className="code-head">
        <span>{language}</span>
        <CopyButton text={code} label="Copy code" />
      </div>
      <pre tabIndex={0}>
        <code>{coloured ?? code}</code>
      </pre>
    </div>
  );
});
