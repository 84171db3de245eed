// A session in memory, to test a Runner with no Host.
import { randomUUID } from 'node:crypto';
import { onTestFinished } from 'vitest';
import { acp } from '../../server/agents/acp/index.ts';
import { onAbort } from '../../src/shared/async.ts';

/** Runs an ACP agent until the test ends. Returns a maker of sessions, given their memory. */
export function startAgent(command) {
  const runner = acp(command);
  onTestFinished(() => runner.close());
  return Object.assign((memory?) => runnerSession(runner, memory), { runner });
}

function runnerSession(runner, memory) {
  let stopper;
  const session = {
    id: randomUUID(),
    key: randomUUID(),
    memory,
    title: undefined,
    written: [],
    requests: [],
    projections: {},
    /** The length of each piece that was appended. */
    appends: [],
    remember: async (value) => void (session.memory = plain(value)),
    setTitle: (title) => void (session.title = title),
    project: (name, value) => void (session.projections[name] = plain(value)),
    addRow(added) {
      const row = { ...plain(added), streaming: true };
      session.written.push(row);
      return {
        append(index, text) {
          const part = row.parts[index];
          part[part.type === 'tool' ? 'output' : 'text'] += text;
          session.appends.push(text.length);
        },
        setPart: (index, part) => void (row.parts[index] = plain(part)),
        end: () => void (row.streaming = false),
      };
    },
    ask: (request, signal) =>
      new Promise((resolve) => {
        function answer(value?) {
          session.requests = session.requests.filter((other) => other.answer !== answer);
          resolve(value);
        }
        session.requests.push({ ...plain(request), answer });
        onAbort(signal, () => answer());
      }),

    file: async (part) => part.ref,

    /** A file is `[name, mediaType, bytes]`. */
    turn(text, files = []) {
      stopper = new AbortController();
      const prompt = {
        id: randomUUID(),
        parts: [
          { type: 'text', text },
          ...files.map(([name, mediaType, ref]) => ({
            type: 'file',
            id: randomUUID(),
            name,
            mediaType,
            ref,
          })),
        ],
      };
      return runner.run({ session, prompt, signal: stopper.signal });
    },
    stop: () => stopper.abort(),
    call: (method, params = {}) => runner.call(session, method, params),
    parts: () => session.written.flatMap((row) => row.parts),
    texts: () => session.parts().map((part) => part.text ?? part.title),
  };
  return session;
}

const plain = (value) => JSON.parse(JSON.stringify(value));
