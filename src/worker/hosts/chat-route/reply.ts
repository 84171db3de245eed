import type { Json, Part, TextPart } from '../../../shared/model.ts';
import {
  Assembler,
  keptUIParts,
  toRows,
  toUIMessages,
  type MessageRow,
  type RowWriter,
  type UIMessage,
} from '../../../shared/ui-messages/index.ts';
import type { Notice } from './turns.ts';

/** The message that a stream has made so far. */
export class Reply {
  readonly assembler: Assembler;
  /** The chunks that a page's callbacks need, until they are taken. */
  readonly told: Json[] = [];
  readonly #rows = new Map<string, MessageRow>();
  #count = 0;
  #isEnding = false;

  /** `from` is the id of a new message, or a message that goes on. */
  constructor(from: string | UIMessage) {
    const rows = typeof from === 'string' ? [] : toRows(from).map((row) => this.#add(row));
    const sink = {
      addRow: (row: Omit<MessageRow, 'id'>) => this.#writer(this.#add({ ...row, streaming: true })),
      reopen: (row: MessageRow) => this.#writer(row),
      tell: (chunk: Json) => void this.told.push(chunk),
    };
    this.assembler = new Assembler(sink, typeof from === 'string' ? from : rows);
  }

  get message(): UIMessage | undefined {
    return toUIMessages([...this.#rows.values()], keptUIParts)[0];
  }

  get notices(): Notice[] {
    const rows = [...this.#rows.values()].filter(({ role }) => role === 'system');
    return rows.flatMap((row) => row.parts).filter((part) => part.type === 'notice');
  }

  /** Ends the stream. Text that it left open stays `streaming`, as the SDK's hook keeps and posts it. */
  end(): void {
    this.#isEnding = true;
    this.assembler.end();
    this.#isEnding = false;
  }

  #add(content: Omit<MessageRow, 'id'>): MessageRow {
    const row = { ...content, id: String(this.#count++) };
    this.#rows.set(row.id, row);
    return row;
  }

  #writer({ id }: MessageRow): RowWriter {
    const row = (): MessageRow => this.#rows.get(id)!;
    const change = (fields: Partial<MessageRow>): void =>
      void this.#rows.set(id, { ...row(), ...fields });
    const setPart = (index: number, part: Part): void =>
      change({ parts: row().parts.toSpliced(index, 1, part) });
    return {
      setPart,
      append(index, text) {
        const part = row().parts[index] as TextPart;
        setPart(index, { ...part, text: part.text + text });
      },
      setData: (data) => change({ data }),
      end: () => change({ streaming: this.#isEnding && row().streaming }),
      remove: () => void this.#rows.delete(id),
    };
  }
}
