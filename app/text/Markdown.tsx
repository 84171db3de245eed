import { memo, type ReactNode, useMemo } from 'react';
import ReactMarkdown, { type Components } from 'react-markdown';
import remarkGfm from 'remark-gfm';
import { Boundary } from '../ui/Boundary.tsx';
import { markdownBlocks } from './blocks.ts';
import { CodeBlock } from './CodeBlock.tsx';
import { PlainText } from './PlainText.tsx';
import { usePaced } from './usePaced.ts';

const PLUGINS = [remarkGfm];
const LINK_DEFINITION = /^\[[^\]^\n]{1,200}\]: +\S{1,2000}$/gm;

/** Raw HTML shows as text, only web and mail links are links, and no image is ever fetched. */
const COMPONENTS: Components = {
  a: ({ href, children }) => <ExternalLink href={href}>{children}</ExternalLink>,
  img: ({ src, alt }) => <ExternalLink href={src}>[image{alt && `: ${alt}`}]</ExternalLink>,
  input: ({ checked }) => <input type="checkbox" aria-label="Done" checked={checked} disabled />,
  p: ({ children }) => <p dir="auto">{children}</p>,
  table: ({ children }) => (
    <div className="table" tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
  pre({ node }) {
    const code = node?.children[0];
    if (code?.type !== 'element') return null;
    const text = code.children.map((child) => (child.type === 'text' ? child.value : '')).join('');
    const language = /language-([^,]+)/.exec(String(code.properties.className))?.[1];
    return <CodeBlock code={text.replace(/\n$/, '')} language={language} />;
  },
};

function ExternalLink({ href, children }: { href?: string; children: ReactNode }) {
  if (!href || !/^(https?:\/\/|mailto:)/i.test(href)) return <span title={href}>{children}</span>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

export function Markdown({ text }: { text: string }) {
  const shown = usePaced(text);
  const blocks = useMemo(() => {
    const cut = markdownBlocks(shown);
    // A link may be defined in another block than the one that uses it.
    const definitions = cut.flatMap(
      (block) => (block.parse && block.text.match(LINK_DEFINITION)) || [],
    );
    const preface =
      cut.length > 1
        ? definitions
            .slice(0, 100)
            .map((line) => `${line}\n\n`)
            .join('')
        : '';
    return cut.map((block, index) =>
      block.parse ? (
        <Parsed key={index} text={preface + block.text} />
      ) : (
        <PlainText key={index} text={block.text} />
      ),
    );
  }, [shown]);

  return <div className="markdown">{blocks}</div>;
}

const Parsed = memo(function Parsed({ text }: { text: string }) {
  return (
    <Boundary fallback={<PlainText text={text} />}>
      <ReactMarkdown remarkPlugins={PLUGINS} components={COMPONENTS}>
        {text}
      </ReactMarkdown>
    </Boundary>
  );
});
