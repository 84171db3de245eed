// Claude if ANTHROPIC_API_KEY is set. Otherwise a mock, which knows "book", "story", "dice" and "fail".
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

let rolls = 0;

function answer(prompt) {
  const [{ text, output }] = prompt.at(-1).content.slice(-1);
  if (output)
    return say(output.value?.table ? `Table ${output.value.table} is yours.` : 'Not booked.');
  if (/\bfail\b/i.test(text)) throw new Error('The mock model was asked to fail.');
  if (/\bstory\b/i.test(text)) return say(`Once upon a time${', and then'.repeat(400)}. The end.`);
  if (/\bdice\b/i.test(text))
    return say(`Roll ${++rolls} is a ${1 + Math.floor(Math.random() * 6)}.`);
  const files = prompt.at(-1).content.filter(({ type }) => type === 'file');
  if (files.length > 0) return say(`I see ${files.map(({ filename }) => filename).join(' and ')}.`);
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
