import {
  convertToModelMessages,
  createUIMessageStream,
  createUIMessageStreamResponse,
  generateId,
  generateText,
  stepCountIs,
  streamText,
  tool,
} from 'ai';
import { z } from 'zod';
import { signedIn } from '../../../lib/auth.js';
import { loadChat, saveChat, setTitle } from '../../../lib/db.js';
import { models, titleModel } from '../../../lib/models.js';
import { keepReply } from '../../../lib/replies.js';

const tools = {
  bookTable: tool({
    description: 'Books a table at the restaurant.',
    inputSchema: z.object({ guests: z.number() }),
    needsApproval: true,
    execute: ({ guests }) => `Table 12 is yours, for ${guests}.`,
  }),
  // It has no `execute`, so the page answers it.
  timeZone: tool({ description: "Gives the user's time zone.", inputSchema: z.object({}) }),
};

export const POST = signedIn(async ({ user, request }) => {
  const { id, messages, model = 'plain' } = await request.json();
  if (!Object.hasOwn(models, model)) return new Response('Unknown model.', { status: 400 });
  const isNew = loadChat(user, id).length === 0;
  saveChat(user, id, messages);

  const stopper = new AbortController();
  const stream = createUIMessageStream({
    originalMessages: messages,
    generateId,
    async execute({ writer }) {
      const reply = streamText({
        model: models[model],
        messages: await convertToModelMessages(messages, { ignoreIncompleteToolCalls: true }),
        tools,
        stopWhen: stepCountIs(5),
        abortSignal: stopper.signal,
      });
      const messageMetadata = ({ part }) => (part.type === 'start' ? { model } : undefined);
      writer.merge(reply.toUIMessageStream({ messageMetadata }));
      if (!isNew) return;
      const prompt = messages[0].parts.find(({ type }) => type === 'text')?.text || 'an image';
      const { text: title } = await generateText({ model: titleModel, prompt });
      setTitle(user, id, title);
      writer.write({ type: 'data-title', data: title, transient: true });
    },
    onFinish: (turn) => saveChat(user, id, turn.messages),
  });
  return createUIMessageStreamResponse({
    stream,
    consumeSseStream: (copy) => keepReply(user, id, copy.stream, () => stopper.abort()),
  });
});
