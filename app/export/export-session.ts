import { saveFile } from '../files/save.ts';
import { titleOf } from '../format.ts';
import { host } from '../host.ts';
import { connectTo } from '../sync.ts';
import { readWhole } from './read-whole.ts';
import { toMarkdown } from './to-markdown.ts';

/** File systems bound a name's length. */
const NAME_LETTERS = 60;

export async function exportSession(id: string): Promise<void> {
  const { kind, agent } = host.getSnapshot();
  // A connection of its own has a window of its own, so the reader's stays where it is.
  const reader = connectTo(kind);
  try {
    const history = await readWhole(reader, id);
    const name = Array.from(titleOf(history.latest)).slice(0, NAME_LETTERS).join('');
    saveFile(`${name}.md`, toMarkdown(history, agent));
  } finally {
    reader.close();
  }
}
