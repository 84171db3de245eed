import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { deferred } from '../../../src/shared/async.ts';
import { Assembler, toRows, toUIMessages } from '../../../src/shared/ui-messages/index.ts';
import { readPartialJson } from '../../../src/shared/ui-messages/partial-json.ts';
import { memorySink } from '../../ui-messages/sink.ts';
import { eventually, startChats } from './chat.ts';
import { SDKS } from './sdks.ts';
import { faults, streams } from './streams.ts';

// Shrinking would wait out a timeout at every try.
const RUNS = {
  endOnFailure: true,
  seed: Number(process.env.SEED ?? 1),
  numRuns: Number(process.env.RUNS ?? 60),
};
const STOPPED = 'The turn ended before this call had finished.';

const noticesIn = (rows) =>
  rows.flatMap((row) => row.parts).filter(({ type }) => type === 'notice');

/** What the SDK's own client makes of the chunks, as JSON, and what it complains of. */
async function assemble({ ai, version }, chunks) {
  const errors = [];
  const stream = ai.simulateReadableStream({
    chunks: structuredClone(chunks),
    initialDelayInMs: null,
    chunkDelayInMs: null,
  });
  let message;
  for await (message of ai.readUIMessageStream({ stream, onError: (e) => errors.push(e) }));
  message = JSON.parse(JSON.stringify(message));
  if (version === 6) {
    // Version 6 calls a refused input `rawInput`, and 7 `input`. Both give either to the model.
    for (const part of message.parts.filter((p) => p.state === 'output-error' && 'rawInput' in p)) {
      part.input = part.rawInput;
      delete part.rawInput;
    }
  }
  return { message, errors };
}

/** The one intended difference: when a turn is over, nothing in it waits or streams any more. */
function ended(message) {
  const parts = message.parts.map((part) => {
    if (part.state === 'streaming') return { ...part, state: 'done' };
    const unfinished = /^(input-available|approval-)/.test(part.state) || part.preliminary;
    if (!unfinished) return part;
    const { output: _output, preliminary: _preliminary, ...call } = part;
    if (!part.approval || part.approval.approved) {
      return { ...call, state: 'output-error', errorText: STOPPED };
    }
    const approval = { ...part.approval, approved: false, reason: STOPPED };
    return { ...call, state: 'output-denied', approval };
  });
  return { ...message, parts };
}

/** An agent that streams `chunks` and then waits, and that notes what its next turn is given. */
function replaying(chunks) {
  const release = deferred();
  const next = deferred();
  async function* agent({ text, messages }) {
    if (text === 'Next') return next.resolve(messages);
    yield* chunks;
    await release.promise;
  }
  return { agent, release: release.resolve, given: next.promise };
}

describe.each(SDKS)('with version $version of the AI SDK', (sdk) => {
  test('another device and the next turn get the message that the SDK assembles', async () => {
    const newChat = await startChats();
    await fc.assert(
      fc.asyncProperty(streams(sdk.version), fc.boolean(), async (chunks, stops) => {
        const { message, errors } = await assemble(sdk, chunks);
        const { agent, release, given } = replaying(chunks);
        const chat = await newChat(agent);
        const turn = chat.run('First');
        await eventually(() => expect(toUIMessages(chat.rows())[1]).toEqual(message));

        const asks = message.parts.filter(
          ({ state, providerExecuted }) =>
            errors.length === 0 &&
            (state === 'approval-requested' || (state === 'input-available' && !providerExecuted)),
        );
        if (!stops) release();
        if (!stops) await eventually(() => expect(chat.requests()).toHaveLength(asks.length));
        if (stops || asks.length > 0) await chat.stop();
        await turn;
        const rows = chat.rows();
        expect(toUIMessages(rows)[1]).toEqual(ended(message));
        const shown = noticesIn(rows).filter(({ level }) => level === 'error');
        expect(shown.map(({ text }) => text)).toEqual(errors.map((error) => error.message));

        await chat.run('Next');
        chat.close();
        const prompt = (text) => ({
          id: expect.any(String),
          role: 'user',
          parts: [{ type: 'text', text }],
        });
        expect(await given).toEqual([prompt('First'), ended(message), prompt('Next')]);
        const history = await sdk.ai.convertToModelMessages(await given);
        const content = history
          .flatMap((each) => each.content)
          .filter((part) => !part.providerExecuted);
        const results = content.filter(({ type }) => type === 'tool-result');
        for (const { toolCallId } of content.filter(({ type }) => type === 'tool-call')) {
          expect(results).toContainEqual(expect.objectContaining({ toolCallId }));
        }
      }),
      RUNS,
    );
  });

  test('a message that is stored between two steps goes on as if it had not been', async () => {
    await fc.assert(
      fc.asyncProperty(streams(sdk.version), fc.nat(), async (chunks, pick) => {
        const steps = chunks.flatMap(({ type }, index) => (type === 'start-step' ? index : []));
        const cut = steps[pick % steps.length];
        // No text can go on in another stream.
        const goesOn = ({ type }) => /^(text|reasoning)-(delta|end)/.test(type);
        const [first, rest] = [chunks.slice(0, cut), chunks.slice(cut).filter((c) => !goesOn(c))];
        const before = memorySink();
        const begun = new Assembler(before, 'unnamed');
        for (const chunk of first) begun.apply(chunk);
        begun.end();

        const [stored] = toUIMessages(before.rows);
        fc.pre(stored !== undefined);
        const after = memorySink(toRows(stored));
        const continued = new Assembler(after, [...after.rows]);
        for (const chunk of rest) continued.apply(chunk);
        continued.end();
        const { message } = await assemble(sdk, [...first, ...rest]);
        for (const part of message.parts) if (part.state === 'streaming') part.state = 'done';
        expect(toUIMessages(after.rows)).toEqual([message]);
      }),
      RUNS,
    );
  });

  test('a stream that breaks the rules keeps what came before, and ends with a notice', async () => {
    const newChat = await startChats();
    await fc.assert(
      fc.asyncProperty(streams(sdk.version), faults, async (valid, fault) => {
        const chunks = [...valid, fault, { type: 'data-late', data: 1 }];
        const { message, errors } = await assemble(sdk, chunks);
        expect(errors.at(-1).name).toBe('AI_UIMessageStreamError');
        const chat = await newChat(replaying(chunks).agent);
        await chat.run('First');
        const rows = chat.rows();
        expect(toUIMessages(rows)[1]).toEqual(ended(message));
        expect(rows.at(-1).parts).toEqual([
          { type: 'notice', level: 'error', text: expect.stringContaining(fault.type) },
        ]);
      }),
      { ...RUNS, numRuns: Math.ceil(RUNS.numRuns / 4) },
    );
  });

  test("a tool's input reads as the SDK reads it, wherever it is cut", async () => {
    const whole = String.raw`{"a b": [1, -2.5e-3, true, null, {"c": "x\n\u00e9\\\"y"}, []], "d": {}, "e": false}`;
    for (let length = 0; length <= whole.length; length++) {
      const text = whole.slice(0, length);
      expect(readPartialJson(text), text).toEqual((await sdk.ai.parsePartialJson(text)).value);
    }
  });
});
