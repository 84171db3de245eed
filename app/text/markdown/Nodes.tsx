import { createElement, memo, type MouseEvent, type ReactNode } from 'react';
import { CodeBlock } from '../CodeBlock.tsx';
import { ExternalLink } from '../ExternalLink.tsx';
import { Tex } from '../Tex.tsx';
import type { Branch, Node } from './tree.ts';

const RUN = 64;

/** Draws in runs, so that one more node after thousands makes React look at only a few. */
function runsOf(nodes: readonly Node[]): ReactNode[] {
  return Array.from({ length: Math.ceil(nodes.length / RUN) }, (_, index) => (
    <Run key={index} nodes={nodes.slice(index * RUN, (index + 1) * RUN)} />
  ));
}

/** A reply's blocks. Each run after the first has a box, which spares the browser the others. */
export function Blocks({ nodes }: { nodes: readonly Node[] }) {
  return runsOf(nodes).map((run, index, runs) =>
    index === 0 ? (
      run
    ) : (
      <div key={index} className={index === runs.length - 1 ? 'run last' : 'run'}>
        {run}
      </div>
    ),
  );
}

const Run = memo(
  function Run({ nodes }: { nodes: readonly Node[] }) {
    return draw(nodes);
  },
  ({ nodes: before }, { nodes }) =>
    before.length === nodes.length && before.every((node, index) => node === nodes[index]),
);

const draw = (nodes: readonly Node[]): ReactNode[] =>
  nodes.map((node, index) => (typeof node === 'string' ? node : <View key={index} node={node} />));

const View = memo(function View({ node }: { node: Exclude<Node, string> }) {
  switch (node.type) {
    case 'element':
      return element(node);
    case 'tight':
      return draw(node.children);
    case 'link':
      return <ExternalLink {...node.attributes}>{draw(node.children)}</ExternalLink>;
    case 'code':
      return <CodeBlock code={node.code.replace(/\n$/, '')} language={node.language} />;
    case 'tex':
      return <Tex tex={node.tex} raw={node.raw} display={node.display} />;
    case 'checkbox':
      return <input type="checkbox" aria-label="Done" checked={node.checked} disabled />;
    case 'note':
      return (
        <div className="note" role="note" data-note={node.attributes.label} tabIndex={-1}>
          <span className="note-label">{node.attributes.label}</span>
          <div>{draw(node.children)}</div>
        </div>
      );
    case 'note-mark':
      return (
        <sup>
          <button aria-label={`Note ${node.label}`} value={node.label} onClick={goToNote}>
            {node.label}
          </button>
        </sup>
      );
    default:
      return createElement(node.type);
  }
});

function element({ tag, attributes: { start, align }, children, continues }: Branch): ReactNode {
  switch (tag) {
    case 'p':
      return <p className={continues && 'continues'}>{draw(children)}</p>;
    case 'ul':
    case 'ol':
    case 'blockquote':
      return createElement(tag, { start, dir: 'auto' }, runsOf(children));
    case 'tbody':
      return createElement(tag, null, runsOf(children));
    case 'table':
      return (
        <div className="table" tabIndex={0}>
          <table dir="auto">{draw(children)}</table>
        </div>
      );
    case 'th':
    case 'td':
      // An empty corner heads nothing.
      return createElement(children.length > 0 ? tag : 'td', { align }, draw(children));
    default: {
      // A reply lies under the page's own heading, and may start at any level.
      const level = /^h\d/.test(tag) ? { 'aria-level': tag <= 'h3' ? 2 : 3 } : null;
      return createElement(tag, level, draw(children));
    }
  }
}

function goToNote({ currentTarget: mark }: MouseEvent<HTMLButtonElement>): void {
  const selector = `[data-note="${CSS.escape(mark.value)}"]`;
  mark.closest('.markdown')?.querySelector<HTMLElement>(selector)?.focus();
}
