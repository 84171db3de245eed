// What the Host needs of a database. The Host's statements, in host/records, are SQL that SQLite and
// PostgreSQL both take, so a store supplies only connections, locks and a way to reach other nodes.

/** Where a Host keeps its data: `sqlite(folder)` or `postgres(url)`. */
export interface HostStore {
  /** Creates or migrates the tables. Rejects with one line that says what to mend. */
  open(options: StoreOptions): Promise<SqlDatabase>;
}

export interface StoreOptions {
  readonly leaseMs: number;
  /** Hears of trouble that the store deals with by itself. */
  readonly onError?: (error: unknown, what: string) => void;
}

export interface SqlDatabase {
  /** Random, and made with the tables. */
  readonly id: string;
  /** Absent if only one process at a time can open this database. */
  readonly cluster?: Cluster;
  /** All of `work` sees one moment's data. */
  read<T>(work: (tx: SqlTransaction) => Promise<T>): Promise<T>;
  /** Resolves once it is on disk. If it rejects, the commit may or may not have happened. */
  write<T>(work: (tx: SqlTransaction) => Promise<T>): Promise<T>;
  /**
   * As a `write` of one statement, in one round trip where that takes three. Only a database that
   * is reached over a network has it, and that one must take an `UPDATE` inside `WITH`.
   * The statement names its tables in full, as `throughline.sessions`.
   */
  readonly writeAtOnce?: SqlTransaction['sql'];
  /** For a store whose files are the Host's own: leaves in them no trace of what was deleted. */
  scrub?(): Promise<void>;
  close(): Promise<void>;
}

export interface SqlTransaction {
  /** A template tag. Values are bound, never spliced. */
  readonly sql: <Row = never>(text: readonly string[], ...values: Value[]) => Promise<Row[]>;
  /** Waits for any other transaction that has locked this name. */
  lock(name: string): Promise<void>;
}

export interface Cluster {
  /** Keeps `node` in the `nodes` table for one more lease, and resolves the nodes that ran out. */
  renew(node: string): Promise<string[]>;
  leave(node: string): Promise<void>;
  /** Tells every node, outside any transaction. `text` must be under 8,000 bytes. */
  notify(text: string): Promise<void>;
  /** `missed` is called after a time in which notifications could not be heard. */
  listen(heard: (text: string) => void, missed: () => void): Promise<void>;
}

/** Numbers are integers. Bytes come back as what `Buffer.from` takes. */
export type Scalar = string | number | Uint8Array | null;
/** An array is a list for `IN`. An array of arrays is a table, as after `INSERT`. None may be empty. */
export type Value = Scalar | readonly Scalar[] | readonly (readonly Scalar[])[];

/** How a database spells each kind of value. `bind` adds a parameter, and gives its position. */
export interface Dialect {
  scalar(value: Scalar, bind: Bind): string;
  list(values: readonly Scalar[], bind: Bind): string;
  table(rows: readonly (readonly Scalar[])[], bind: Bind): string;
}

type Bind = (parameter: Scalar | readonly Scalar[]) => number;

export function statementOf(
  dialect: Dialect,
  strings: readonly string[],
  given: readonly Value[],
): { text: string; values: unknown[] } {
  const values: unknown[] = [];
  const bind: Bind = (parameter) => values.push(parameter);
  function spell(value: Value): string {
    if (!Array.isArray(value)) return dialect.scalar(value as Scalar, bind);
    return Array.isArray(value[0]) ? dialect.table(value, bind) : dialect.list(value, bind);
  }
  const text = given.reduce<string>(
    (before, value, index) => before + spell(value) + strings[index + 1],
    strings[0] ?? '',
  );
  return { text, values };
}

/** SQLite limits how many values one statement may bind. */
export function* batches<T>(items: readonly T[]): Generator<T[]> {
  for (let start = 0; start < items.length; start += 500) yield items.slice(start, start + 500);
}
