import { existsSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { END, eventually, startPuppet, text } from './puppet.ts';

const ALL = { image: true, audio: true, embeddedContext: true };
const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==',
  'base64',
);
const WAV = Buffer.from('RIFF\0\0\0\0WAVEfmt ');
const HEIC = Buffer.from('\0\0\0\x18ftypheic\0\0\0\0mif1heic');
const pngOf = (size) => Buffer.concat([PNG], size);
const IMAGE = ['a.png', 'image/png', PNG];
const NOTES = ['notes.txt', 'text/plain', Buffer.from('\uFEFFé\r\n')];

async function send(promptCapabilities, files) {
  const agentCapabilities = { promptCapabilities };
  const puppet = startPuppet({
    initialize: [{ result: { protocolVersion: 1, agentCapabilities } }],
  });
  const session = puppet.open();
  await session.turn(JSON.stringify([END]), files);
  const blocks = puppet.received('session/prompt')[0].params.prompt.slice(1);
  return { blocks, forget: () => puppet.runner.forget(session.key) };
}

test('a file is in the prompt if the agent takes its kind and size, and linked if not', async () => {
  const { blocks } = await send(ALL, [
    IMAGE,
    ['a.wav', 'audio/wav', WAV],
    NOTES,
    ['wide.txt', '', Buffer.from('\uFEFFé\r\n', 'utf16le')],
    ['a.pdf', 'application/pdf', Buffer.from([0xff])],
    ['large.png', 'image/png', pngOf(4_000_000)],
    ['long.log', 'text/plain', Buffer.alloc(300_000, 'x')],
  ]);
  expect(blocks).toMatchObject([
    { type: 'image', mimeType: 'image/png', data: PNG.toString('base64') },
    { type: 'audio', data: WAV.toString('base64') },
    { type: 'resource', resource: { text: 'é\r\n' } },
    ...['wide.txt', 'a.pdf', 'large.png', 'long.log'].map((name) => ({
      type: 'resource_link',
      name,
    })),
  ]);
});

test('the bytes decide a file’s type, whatever its name and the browser say', async () => {
  const { blocks } = await send(ALL, [
    ['b.png', 'image/png', HEIC],
    ['c.jpg', 'image/jpeg', PNG],
    ['d', '', PNG],
    ['e.png', 'image/png', Buffer.from('Not found')],
    ['f.mp3', 'audio/mpeg', Buffer.from([0xc0, 0])],
  ]);
  expect(blocks).toMatchObject([
    { type: 'resource_link', mimeType: 'image/heic' },
    { type: 'image', mimeType: 'image/png' },
    { type: 'image', mimeType: 'image/png' },
    { type: 'resource', resource: { mimeType: 'text/plain', text: 'Not found' } },
    { type: 'resource_link', mimeType: 'application/octet-stream' },
  ]);
});

test('many images do not make one prompt too large', async () => {
  const { blocks } = await send(ALL, Array(5).fill(['a.png', 'image/png', pngOf(3_000_000)]));
  expect(blocks.map(({ type }) => type)).toEqual([...Array(4).fill('image'), 'resource_link']);
});

test('a link leads to the same bytes, whatever the name, until the session is deleted', async () => {
  const names = ['../../up $(x).pdf', '..', '', `${'文'.repeat(300)}.txt`];
  const files = [IMAGE, NOTES, ...names.map((name) => [name, '', Buffer.from(name)])];
  const { blocks: all, forget } = await send({}, files);
  const blocks = all.filter(({ type }) => type !== 'text');
  const paths = blocks.map(({ uri }) => fileURLToPath(uri));
  expect(blocks.map(({ name }) => name)).toEqual(files.map(([name]) => name));
  expect(paths.map((path) => readFileSync(path))).toEqual(files.map(([, , bytes]) => bytes));
  expect(paths.slice(2).map((path) => basename(path))).toEqual([
    '_._.._up_x_.pdf',
    '_.',
    '_',
    '_.txt',
  ]);
  forget();
  await eventually(() => !paths.some(existsSync));
});

test('the agent is told a file’s name where the path of its copy has lost it', async () => {
  const agentCapabilities = { promptCapabilities: { embeddedContext: true } };
  const puppet = startPuppet({
    initialize: [{ result: { protocolVersion: 1, agentCapabilities } }],
  });
  await puppet.open().turn(JSON.stringify([END]), [
    ['старый.txt', 'text/plain', Buffer.from('one')],
    ['合同.pdf', 'application/pdf', Buffer.from([0xff])],
    ['plain.txt', 'text/plain', Buffer.from('two')],
  ]);
  expect(puppet.received('session/prompt')[0].params.prompt.slice(1)).toMatchObject([
    text('The next file is named "старый.txt".'),
    { type: 'resource' },
    text('The next file is named "合同.pdf".'),
    { type: 'resource_link' },
    { type: 'resource' },
  ]);
});
