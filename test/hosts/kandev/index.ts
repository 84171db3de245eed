import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'vite';
import { freePort, startSink } from '../../support/ports.ts';
import { installKandev, launch } from './process.ts';

const AGENT = fileURLToPath(new URL('../../../server/agents/scripted/main.ts', import.meta.url));
const WRAPPER = fileURLToPath(new URL('agent.js', import.meta.url));

/** A `RealHost`, with a few controls of Kandev's own. With `auth`, `token` is an admin's. */
export async function start({ auth = false } = {}) {
  const bundle = await installKandev();
  const home = await mkdtemp(join(tmpdir(), 'throughline-kandev-'));
  const [port, sink] = [await freePort(), await startSink()];
  const url = `http://127.0.0.1:${port}`;
  const settings = { bundle, home, port, sink, auth };
  await installAgent(home);
  let server = await launch(settings);
  const token = auth ? await createToken(url) : undefined;

  async function api(path, body, method = body ? 'POST' : 'GET') {
    const response = await fetch(`${url}/api/v1${path}`, {
      method,
      // A kept connection would be a dead one after a restart.
      headers: { connection: 'close', ...(token && { authorization: `Bearer ${token}` }) },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return text && JSON.parse(text);
  }
  const sessionOf = async (id) => (await api(`/task-sessions/${id}`)).session;
  const addRow = (session_id, row) =>
    api('/_test/messages', { session_id, type: 'message', author_type: 'agent', ...row });

  async function messages(sessionId) {
    const all = [];
    for (let page = { has_more: true }; page.has_more;) {
      const before = page.cursor ? `&before=${page.cursor}` : '';
      page = await api(`/task-sessions/${sessionId}/messages?limit=100&sort=desc${before}`);
      all.push(...(page.messages ?? []));
    }
    return all.toReversed();
  }

  let seeded = 0;
  return {
    url,
    token,
    home,
    api,
    addRow,
    messages,
    async seed(sessionId, count) {
      for (let n = 0; n < count; n++) await addRow(sessionId, { content: `Row ${++seeded}` });
    },
    /** Adds a session called `name` to the same task, and a prompt from it. Resolves its id. */
    async seedSiblingPrompt(sessionId, text, name) {
      const { task_id } = await sessionOf(sessionId);
      const sibling = await api('/_test/task-sessions', { task_id, state: 'WAITING_FOR_INPUT' });
      const metadata = {
        sender_task_id: task_id,
        sender_task_title: (await api(`/tasks/${task_id}`)).title,
        sender_session_id: sibling.session_id,
        sender_session_name: name,
      };
      await addRow(sessionId, { author_type: 'user', content: text, metadata });
      return sibling.session_id;
    },
    async delete(sessionId) {
      await api(`/tasks/${(await sessionOf(sessionId)).task_id}`, undefined, 'DELETE');
    },
    async transcript(sessionId) {
      return (await messages(sessionId))
        .filter(({ type }) => type === 'message')
        .map(({ author_type, content }) => ({ role: author_type, text: content }));
    },
    runs: async (text) => (await promptsHeard(home)).filter((heard) => heard === text).length,
    /** How many agents it has started so far. */
    agents: async () => (await inputLogs(home)).length,
    kill: () => server.kill(),
    async restart() {
      await server.kill();
      server = await launch(settings);
    },
    async stop() {
      await server.kill();
      sink.close();
      await rm(home, { recursive: true, force: true });
    },
  };
}

/** Kandev starts an agent per session, and one bundled file starts fastest. Its input is kept. */
async function installAgent(home) {
  await build({
    configFile: false,
    logLevel: 'error',
    publicDir: false,
    ssr: { noExternal: true },
    build: {
      ssr: AGENT,
      outDir: join(home, 'scripted'),
      rolldownOptions: { output: { entryFileNames: 'agent.mjs' } },
    },
  });
  const script = `#!/bin/sh\ntee "$HOME/heard.$$" | node "${WRAPPER}" "$HOME/scripted/agent.mjs"\n`;
  await writeFile(join(home, 'agent'), script, { mode: 0o755 });
}

async function inputLogs(home) {
  return (await readdir(home)).filter((name) => name.startsWith('heard.'));
}

async function promptsHeard(home) {
  const names = await inputLogs(home);
  const logs = await Promise.all(names.map((name) => readFile(join(home, name), 'utf8')));
  return logs
    .flatMap((log) => log.split('\n').slice(0, -1))
    .map((line) => JSON.parse(line))
    .filter(({ method }) => method === 'session/prompt')
    .map(({ params }) => params.prompt.map(({ text }) => text).join(''));
}

async function createToken(url) {
  const post = async (path, body, headers) => {
    const init = { method: 'POST', body: JSON.stringify(body), headers };
    const response = await fetch(`${url}/api/v1/auth${path}`, init);
    if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
    return response;
  };
  const admin = {
    email: 'test@example.invalid',
    password: crypto.randomUUID(),
    display_name: 'Test',
  };
  const cookie = (await post('/setup', admin)).headers.getSetCookie()[0].split(';')[0];
  return (await (await post('/tokens', { name: 'test' }, { cookie })).json()).token;
}
