// A mock model that the words of the last prompt steer. To anything else it says "Re: <prompt>".
//
//   stream    30 pieces, `pieceMs` apart       approve   calls `deploy`, which needs approval
//   endless   pieces until it is aborted       locate    calls `locate`, which runs in the page
//   hold      one piece, then waits for        both      calls those two at once
//             `release()`                      weather   calls `weather`, which runs at the server
//   fail      one piece, then an error         think     reasons first
//   steps     three pieces, each at a `release()`
//   status    the route tells the prompt in a transient part, and the model only says "Done"

import { setTimeout as sleep } from 'node:timers/promises';

const CALLS = {
  approve: ['deploy'],
  locate: ['locate'],
  both: ['deploy', 'locate'],
  weather: ['weather'],
};
const USAGE = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
const finish = (unified) => ({ type: 'finish', finishReason: { unified }, usage: USAGE });

export function toolsOf({ tool, jsonSchema }) {
  const inputSchema = jsonSchema({ type: 'object', properties: { city: { type: 'string' } } });
  return {
    deploy: tool({ inputSchema, needsApproval: true, execute: async () => ({ deployed: true }) }),
    weather: tool({ inputSchema, execute: async () => ({ degrees: 21 }) }),
    locate: tool({ inputSchema }),
  };
}

export function mockModel(MockModel, { pieceMs, held }) {
  async function* parts({ prompt, abortSignal }) {
    const { content } = prompt.findLast(({ role }) => role === 'user');
    const text = content.map((part) => part.text ?? '').join('');
    const [word] = text.split(' ');
    const say = (delta) => ({ type: 'text-delta', id: 't', delta });
    const last = prompt.at(-1);

    if (Object.hasOwn(CALLS, word) && last.role === 'user') {
      for (const toolName of CALLS[word]) {
        const toolCallId = `${toolName}-${prompt.length}`;
        yield { type: 'tool-call', toolCallId, toolName, input: '{"city":"Oslo"}' };
      }
      return yield finish('tool-calls');
    }
    if (word === 'think') {
      yield { type: 'reasoning-start', id: 'r' };
      yield { type: 'reasoning-delta', id: 'r', delta: 'Let me see.' };
      yield { type: 'reasoning-end', id: 'r' };
    }
    yield { type: 'text-start', id: 't' };
    const results = last.role === 'tool' && last.content.map(({ output }) => output);
    yield say(
      word === 'status' ? 'Done' : results ? `Got ${JSON.stringify(results)}` : `Re: ${text}`,
    );
    if (word === 'fail') return yield { type: 'error', error: new Error('The model failed.') };
    if (word === 'hold') {
      await held(abortSignal);
      yield say(', released');
    }
    for (let step = 1; word === 'steps' && step <= 3; step++) {
      await held(abortSignal);
      yield say(` ${step}`);
    }
    const pieces = word === 'endless' ? Infinity : word === 'stream' ? 30 : 0;
    for (let piece = 1; piece <= pieces; piece++) {
      await sleep(pieceMs, undefined, { signal: abortSignal });
      yield say(` ${piece}`);
    }
    yield { type: 'text-end', id: 't' };
    yield finish('stop');
  }
  return new MockModel({
    // The model takes links itself, so that the SDK downloads nothing.
    supportedUrls: { '*/*': [/./] },
    doStream: async (call) => ({ stream: ReadableStream.from(parts(call)) }),
  });
}
