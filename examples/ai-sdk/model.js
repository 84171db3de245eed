// Claude if ANTHROPIC_API_KEY is set. Otherwise a mock, which knows "book", "story" and "fail".
import { anthropic } from '@ai-sdk/anthropic';
import { simulateReadableStream } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';

export const model = process.env.ANTHROPIC_API_KEY
  ? anthropic('claude-sonnet-4-5')
  : new MockLanguageModelV3({
      doStream: async ({ prompt }) => ({
        stream: simulateReadableStream({ chunks: answer(prompt), chunkDelayInMs: 40 }),
      }),
    });

function answer(prompt) {
  const [{ text, output }] = prompt.at(-1).content.slice(-1);
  if (output)
    return say(output.value?.table ? `Table ${output.value.table} is yours.` : 'Not booked.');
  if (/\bfail\b/i.test(text)) throw new Error('The mock model was asked to fail.');
  if (/\bstory\b/i.test(text)) return say(`Once upon a time${', and then'.repeat(400)}. The end.`);
  if (!/\bbook\b/i.test(text)) return say(`You said: ${text}`);
  const call = { toolCallId: crypto.randomUUID(), toolName: 'bookTable', input: '{"guests":2}' };
  return [{ type: 'tool-call', ...call }, finish('tool-calls')];
}

function say(text) {
  const words = text.split(/(?= )/).map((delta) => ({ type: 'text-delta', id: 'text', delta }));
  return [
    { type: 'text-start', id: 'text' },
    ...words,
    { type: 'text-end', id: 'text' },
    finish('stop'),
  ];
}

function finish(unified) {
  return {
    type: 'finish',
    finishReason: { unified },
    usage: { inputTokens: {}, outputTokens: {} },
  };
}
