import { titleOf } from '../format.ts';
import { host } from '../host.ts';
import { connectTo } from '../sync.ts';
import { Icon } from '../ui/Icon.tsx';
import { Problem } from '../ui/Problem.tsx';
import { useAction } from '../ui/useAction.ts';
import { readWhole } from './read-whole.ts';
import { toMarkdown } from './to-markdown.ts';

/** Long enough for the browser to have read the file. */
const URL_LIFE_MS = 60_000;

async function exportSession(id: string): Promise<void> {
  const { kind, agent } = host.getSnapshot();
  // A connection of its own has a window of its own, so the reader's stays where it is.
  const reader = connectTo(kind);
  try {
    const history = await readWhole(reader, id);
    const file = new Blob([toMarkdown(history, agent)], { type: 'text/markdown;charset=utf-8' });
    const link = document.createElement('a');
    link.download = `${Array.from(titleOf(history.latest)).slice(0, 60).join('')}.md`;
    link.href = URL.createObjectURL(file);
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), URL_LIFE_MS);
  } finally {
    reader.close();
  }
}

export function ExportButton({ sessionId }: { sessionId: string }) {
  const { run, busy, error } = useAction();
  return (
    <>
      <button
        className="quiet small"
        title="Save the whole session as Markdown"
        aria-busy={busy}
        onClick={({ detail }) => detail < 2 && run(() => exportSession(sessionId))}
      >
        {busy ? <span className="spinner" /> : <Icon name="export" />}
        <span className="wide-only">Export</span>
      </button>
      <Problem>{error && `Not exported. ${error}`}</Problem>
    </>
  );
}
