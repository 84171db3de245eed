/** Rows in memory, for an `Assembler`. */
export function memorySink(stored = []) {
  let count = 0;
  const named = (row) => ({ ...row, id: `row-${count++}` });
  const rows = stored.map(named);
  const told = [];

  function reopen({ id }) {
    const index = () => rows.findIndex((row) => row.id === id);
    const change = (fields) => void (rows[index()] = { ...rows[index()], ...fields });
    change({ streaming: true });
    return {
      append(_, text) {
        const [part] = rows[index()].parts;
        change({ parts: [{ ...part, text: part.text + text }] });
      },
      setPart: (_, part) => change({ parts: [part] }),
      setData: (data) => change({ data }),
      end: () => change({ streaming: false }),
      remove: () => void rows.splice(index(), 1),
    };
  }
  const addRow = (row) => reopen(rows[rows.push(named(row)) - 1]);
  return { rows, told, addRow, reopen, tell: (value) => void told.push(value) };
}
