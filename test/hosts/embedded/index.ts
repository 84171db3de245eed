// The embedded Host as a process of its own, with controls that the real command does not have.
// It serves the built app at `url` and the Host at `hostUrl`.
//
// start({ token?, allowOrigins?: string[], appFolder?, agent?: { argv, cwd?, env? }, data?,
//         postgres?: url })
//
// Besides those of RealHost, all async. Holds and counts end with the process.
//   createSession({ id?, title? })           resolves the id
//   createSessions(count)                    resolves the ids
//   deleteSession(id)
//   list()                                   the summaries, as the Host would send them
//   rows(id)                                 every row, ascending
//   send(id, text, { from? })                a real prompt, perhaps from a sibling session
//   seed(id, count, { text?, chars? })       agent rows `Row 1`, `Row 2`…, numbered on from the rows
//                                            there are, padded to `chars`; 100,000 take seconds
//   addRow(id, { role, parts, sender? })     any row, valid or not; resolves the row's id
//   seedSiblingPrompt(id, text, fromId)      a user row with a sender, and no turn
//   editRow(id, rowId, text), deleteRow(id, rowId)
//   stopTurn(id)                             ends the running turn, as another client could
//   holdTurns(), releaseTurns()              prompts are accepted, but the session stays blank
//   holdPages(), releasePages()              pages are read at once, and their replies kept
//   dropFrames(count = 1, stream = 'session' | 'list')   the next events never leave
//   loseSendReply(count = 1)                 the next sends are taken, and never answered
//   holdSendReplies(), releaseSendReplies()   sends are taken at once, and their replies kept
//   queued(id)                               the text of each prompt that waits for its turn
//   closeSockets(code = 1000)
//   restart({ token?, data? })               comes back on the same port with these changed
//   forgetRuns()                             `runs` counts from zero again
//   counts()                                 { sockets, follows } open now; { pages, sends, bytes }
//                                            so far; { heldPages } waiting
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundled } from '../../support/bundled.ts';
import { freePort } from '../../support/ports.ts';

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

export async function start(options = {}) {
  const scratch = await mkdtemp(join(tmpdir(), 'throughline-embedded-'));
  const log = join(scratch, 'prompts.jsonl');
  const config = {
    port: await freePort(),
    data: options.data ?? join(scratch, 'data'),
    postgres: options.postgres,
    token: options.token,
    allowOrigins: options.allowOrigins ?? [],
    appFolder: options.appFolder ?? path('../../../dist/app'),
    agent: {
      label: 'Scripted agent',
      scripted: !options.agent?.argv,
      argv: [process.execPath, await bundled(path('counted-agent.ts')), log],
      cwd: scratch,
      ...options.agent,
    },
  };
  const script = await bundled(path('process.ts'));
  const calls = new Map();
  let count = 0;
  let child;

  const wait = (id) => new Promise((resolve, reject) => calls.set(id, { resolve, reject }));

  function control(name, ...args) {
    child.send({ id: ++count, name, args });
    return wait(count);
  }

  async function kill() {
    if (child?.exitCode !== null || child.signalCode) return;
    child.kill('SIGKILL');
    await once(child, 'exit');
  }

  async function restart(changes) {
    await kill();
    Object.assign(config, changes);
    child = fork(script, [JSON.stringify(config)], {
      execArgv: [],
      serialization: 'advanced',
    });
    child.on('message', ({ id, result, error }) => {
      if (error) calls.get(id).reject(error);
      else calls.get(id).resolve(result);
      calls.delete(id);
    });
    child.on('error', () => {});
    child.on('exit', () => {
      for (const { reject } of calls.values()) reject(new Error('The embedded Host has exited.'));
      calls.clear();
    });
    const ready = await wait('ready');
    config.port = ready.port;
    return ready.controls;
  }

  const controls = await restart();
  const url = `http://127.0.0.1:${config.port}`;

  return {
    ...Object.fromEntries(controls.map((name) => [name, (...args) => control(name, ...args)])),
    url,
    hostUrl: `${url}/host`,
    data: config.data,
    kill,
    restart,
    async transcript(id) {
      return (await control('rows', id))
        .filter(({ parts }) => parts.some(({ type }) => type === 'text'))
        .map(({ role, parts }) => ({ role, text: parts.map(({ text }) => text).join('') }));
    },
    async runs(text) {
      const lines = (await readFile(log, 'utf8').catch(() => '')).split('\n');
      return lines.filter((line) => line === JSON.stringify(text)).length;
    },
    forgetRuns: () => rm(log, { force: true }),
    async stop() {
      await kill();
      await rm(scratch, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}
