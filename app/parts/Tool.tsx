import { useMemo } from 'react';
import type { Part, Preview } from 'throughline';
import { Markdown } from '../text/Markdown.tsx';
import { Fold } from './Fold.tsx';
import { listingOf } from './lines.ts';
import { ListingView } from './ListingView.tsx';
import { Output } from './Output.tsx';

type ToolPart = Extract<Part, { type: 'tool' }>;

export function Tool({ id, part }: { id: string; part: ToolPart }) {
  const { name, title, state, input, output, result, previews = [] } = part;
  return (
    <Fold
      id={id}
      name={name}
      detail={afterName(name, title)}
      mark={state !== 'done' && <ToolState state={state} />}
    >
      {previews.map((preview, index) => (
        <PreviewView key={index} preview={preview} />
      ))}
      {input !== undefined && previews.length === 0 && <Output label="Input" value={input} />}
      {output && <Output label="Output" value={output} />}
      {result !== undefined && <Output label="Result" value={result} />}
      {!output && result === undefined && previews.length === 0 && (
        <p className="output-label">No output</p>
      )}
      {input !== undefined && previews.length > 0 && (
        <Fold id={`${id} input`} name="Input">
          <Output value={input} />
        </Fold>
      )}
    </Fold>
  );
}

/** Titles often begin with the tool's name: "read", "Read notes.md". */
function afterName(name: string, title = ''): string {
  const repeats = `${title} `.toLowerCase().startsWith(`${name} `.toLowerCase());
  return repeats ? title.slice(name.length + 1) : title;
}

/** Only a failure is red. To deny or stop a call is the user's choice. */
export function ToolState({ state, calls }: { state: string; calls?: number }) {
  return (
    <span className={state === 'failed' ? 'badge failed' : 'badge'}>
      {calls
        ? `${calls.toLocaleString()} ${state}`
        : state.charAt(0).toUpperCase() + state.slice(1)}
    </span>
  );
}

function PreviewView({ preview }: { preview: Preview }) {
  const listing = useMemo(() => listingOf(preview), [preview]);
  if (preview.type === 'text') return <Markdown text={preview.text} />;
  return (
    <div className="preview" tabIndex={0}>
      <ListingView listing={listing} />
    </div>
  );
}
