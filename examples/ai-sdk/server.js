import { convertToModelMessages, stepCountIs, streamText } from 'ai';
import express from 'express';
import { createHost } from 'throughline/server';
import { createServer } from 'vite';
import { model } from './model.js';
import { tools } from './tools.js';

const host = await createHost({
  // Anyone can be either user here. A real server looks up the token, or the request's cookie.
  authenticate: ({ token }) => ['ada', 'grace'].find((user) => token === `${user}-token`),
  async agent({ messages, user, signal }) {
    return streamText({
      model,
      tools,
      system: `You are talking to ${user}.`,
      messages: await convertToModelMessages(messages),
      stopWhen: stepCountIs(5),
      abortSignal: signal,
    }).toUIMessageStream();
  },
});

const app = express();
const server = app.listen(process.env.PORT ?? 5173, 'localhost');
host.attach(server, '/host');
const vite = await createServer({ server: { middlewareMode: true, hmr: { server } } });
app.use(vite.middlewares);
console.log(`Open http://localhost:${server.address().port}/`);
