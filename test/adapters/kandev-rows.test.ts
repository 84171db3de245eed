import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ToolCalls } from '../../src/worker/hosts/kandev/calls.ts';
import { toPage } from '../../src/worker/hosts/kandev/pages.ts';
import { readMessage } from '../../src/worker/hosts/kandev/rows.ts';
import { orderKey, versionOf } from '../../src/worker/hosts/kandev/stamps.ts';

const message = (id, fields = {}) => ({
  id,
  author_type: 'agent',
  type: 'message',
  content: id,
  created_at: '2026-03-01T10:00:00.5Z',
  updated_at: '2026-03-01T10:00:00.5Z',
  ...fields,
});
const pageOf = (ascending, more = false) =>
  toPage({ messages: ascending.map(readMessage).toReversed(), more });
const rowOf = (fields) => pageOf([message('a', fields)]).rows[0];

/** As Go prints it: in some zone, with trailing zeros trimmed. */
function stamp({ seconds, nanos, zone: [zone, minutes] }) {
  const local = new Date(Date.UTC(2025, 11, 31, 23, 59 + minutes, 58 + seconds)).toISOString();
  const fraction = `.${String(nanos).padStart(9, '0')}`.replace(/\.?0*$/, '');
  return local.slice(0, 19) + fraction + zone;
}

describe('stamps', () => {
  const instant = fc.record({
    seconds: fc.nat(3),
    nanos: fc.constantFrom(0, 1, 999, 1000, 1001, 1e6, 1e8, 12e7, 123_456_789, 999_999_999),
    zone: fc.constantFrom(['Z', 0], ['+02:00', 120], ['-05:30', -330]),
    id: fc.constantFrom('a', 'b'),
  });
  const order = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
  const nanosOf = ({ seconds, nanos }) => seconds * 1e9 + nanos;
  const check = (property) =>
    fc.assert(fc.property(instant, instant, property), { seed: 1, numRuns: 3000 });

  test('keys sort by microsecond and then by id, whatever the zone or the digits', () => {
    const micros = (at) => Math.floor(nanosOf(at) / 1000);
    check((a, b) => {
      const expected = order(micros(a), micros(b)) || order(a.id, b.id);
      expect(order(orderKey(stamp(a), a.id), orderKey(stamp(b), b.id))).toBe(expected);
    });
  });

  test('versions sort by nanosecond', () => {
    check((a, b) => {
      fc.pre(a.nanos > 0 && b.nanos > 0);
      expect(order(versionOf(stamp(a)), versionOf(stamp(b)))).toBe(order(nanosOf(a), nanosOf(b)));
    });
  });

  test('an update stamped in whole seconds has no version, so it cannot lose to an earlier one', () => {
    expect(rowOf({ updated_at: '2026-03-01T10:00:00Z' })).not.toHaveProperty('version');
  });
});

describe('rows', () => {
  test.each([
    [{ type: 'thinking', content: '', metadata: { thinking: 'Hm' } }, 'reasoning', 'Hm'],
    [{ type: 'error', content: 'Failed', metadata: { error: 'why' } }, 'notice', 'Failed: why'],
    [{ type: 'todo', metadata: { todos: [{ text: 'Go', done: true }] } }, 'text', '- [x] Go'],
    [{ content: 7 }, 'placeholder', 'cannot be read'],
    [{ type: 'hologram' }, 'placeholder', 'hologram'],
    [{ metadata: 'nonsense' }, 'text', 'a'],
  ])('%j is shown as %s', (fields, type, text) => {
    expect(rowOf(fields).parts).toMatchObject([{ type, text: expect.stringContaining(text) }]);
  });

  test('a tool call has its input apart from its output', () => {
    const read_file = { file_path: 'a.md', output: { content: 'Hello' } };
    const metadata = { status: 'error', normalized: { kind: 'read_file', read_file } };
    expect(rowOf({ type: 'tool_read', content: 'Read', metadata }).parts).toEqual([
      {
        type: 'tool',
        name: 'read_file',
        title: 'Read',
        state: 'failed',
        input: { file_path: 'a.md' },
        output: 'Hello',
      },
    ]);
  });

  test('a prompt’s id is its row’s, or that of its admission to the queue', () => {
    const metadata = { queue_admission_ids: ['q1', 'q2'] };
    expect(rowOf({ author_type: 'user' }).promptId).toBe('a');
    expect(rowOf({ author_type: 'user', metadata }).promptId).toBe('q1');
    expect(rowOf({})).not.toHaveProperty('promptId');
  });

  test('messages with no readable id or time are placeholders in their places', () => {
    const { rows } = pageOf([
      null,
      message('a'),
      message('x', { created_at: 'noon' }),
      7,
      message('b'),
    ]);
    const keys = rows.map(({ key }) => key);
    expect(rows.map(({ parts }) => parts[0].type === 'text')).toEqual([
      false,
      true,
      false,
      false,
      true,
    ]);
    expect(keys.every((key, at) => key > (keys[at - 1] ?? ''))).toBe(true);
    expect(new Set(rows.map(({ id }) => id)).size).toBe(5);
  });

  test('one at a page’s older edge is left for the next page, which knows its place', () => {
    expect(pageOf([null, message('b')], true)).toMatchObject({ rows: [{ id: 'b' }], older: 'b' });
    expect(() => pageOf([null], true)).toThrow('no readable row');
  });
});

test.each([
  ['reject_once', 'denied'],
  ['cancelled', 'stopped'],
])('a request that Kandev calls rejected, resolved as %s, leaves its tool %s', (kind, state) => {
  const calls = new ToolCalls({ of: () => undefined });
  const of = (type, metadata) =>
    readMessage({
      id: type,
      type,
      content: 'Edit file',
      turn_id: 't',
      created_at: '2026-01-01T00:00:00.5Z',
      metadata: { tool_call_id: 'edit', ...metadata },
    });
  const resolution = { status: 'rejected', permission_resolution: { option_kind: kind } };
  calls.note(of('permission_request', resolution));
  expect(calls.row(of('tool_edit', { status: 'error' }), 'k').parts).toMatchObject([{ state }]);
});
