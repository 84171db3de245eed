// An agent that knows only HTTP. It prints its port, and then each prompt whose caller hung up.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

async function answer(request, response) {
  const { messages } = await json(request);
  const { text } = messages.at(-1).parts[0];
  if (text === 'Fail') return response.writeHead(500).end('The key sk-123 has expired');
  if (text === 'Sign in')
    return response.writeHead(200, { 'content-type': 'text/html' }).end('<p>');
  if (text === 'Plain') {
    const bytes = Buffer.from('東京 👋');
    response.writeHead(200, { 'content-type': 'text/plain; charset=utf-8' });
    return response.write(bytes.subarray(0, 4), () => response.end(bytes.subarray(4)));
  }

  // As the simplest servers of other languages do, it ends a body by closing the socket.
  if (text === 'Hang, unframed') response.useChunkedEncodingByDefault = false;
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  const send = (chunk) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
  send({ type: 'start' });
  send({ type: 'text-start', id: 't' });
  send({ type: 'text-delta', id: 't', delta: `I have ${messages.length}` });
  if (text.startsWith('Hang')) return response.on('close', () => console.log(text));
  send({ type: 'text-end', id: 't' });
  send({ type: 'finish' });
  response.end('data: [DONE]\n\n');
}

const server = createServer((request, response) => void answer(request, response));
server.listen(0, '127.0.0.1', () => console.log(server.address().port));
