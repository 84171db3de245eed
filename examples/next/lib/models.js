// Mock models, which need no key. They know "book", "time zone" and "story", and echo the rest.
import { simulateReadableStream } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';

const usage = { inputTokens: {}, outputTokens: {} };

const mock = (voice) =>
  new MockLanguageModelV3({
    // A link to an image is passed on, and not downloaded.
    supportedUrls: { 'image/*': [/^/] },
    doStream: async ({ prompt }) => ({
      stream: simulateReadableStream({ chunks: answer(prompt, voice), chunkDelayInMs: 40 }),
    }),
  });

export const models = { plain: mock((text) => text), loud: mock((text) => text.toUpperCase()) };

export const titleModel = new MockLanguageModelV3({
  async doGenerate({ prompt }) {
    const text = `About ${prompt.at(-1).content[0].text.split(' ').slice(0, 5).join(' ')}`;
    return { content: [{ type: 'text', text }], finishReason: { unified: 'stop' }, usage };
  },
});

function answer(prompt, voice) {
  const { content } = prompt.at(-1);
  const say = (text) => [
    { type: 'text-start', id: 'text' },
    ...voice(text)
      .split(/(?= )/)
      .map((delta) => ({ type: 'text-delta', id: 'text', delta })),
    { type: 'text-end', id: 'text' },
    finish('stop'),
  ];
  const result = content.findLast(({ type }) => type === 'tool-result');
  if (result) return say(result.output.value ?? 'Then I will not.');
  const files = content.filter(({ type }) => type === 'file');
  if (files.length > 0) return say(`I see ${files.map(({ filename }) => filename).join(' and ')}.`);
  const { text } = content.at(-1);
  if (/\bbook\b/i.test(text)) return call('bookTable', { guests: 2 });
  if (/\btime zone\b/i.test(text)) return call('timeZone', {});
  if (/\bstory\b/i.test(text)) return say(`Once upon a time${', and then'.repeat(80)}. The end.`);
  return say(`You said: ${text}`);
}

function call(toolName, input) {
  const toolCallId = crypto.randomUUID();
  return [
    { type: 'tool-call', toolCallId, toolName, input: JSON.stringify(input) },
    finish('tool-calls'),
  ];
}

const finish = (unified) => ({ type: 'finish', finishReason: { unified }, usage });
