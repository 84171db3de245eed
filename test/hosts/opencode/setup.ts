// The pinned OpenCode binary, and an environment in which it reaches nothing but the scripted model.

import { mkdir, mkdtemp, realpath, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createProxyServer } from 'httpxy';
import { listen, startSink } from '../../support/ports.ts';
import { install } from '../install.ts';
import { type Dialect, startScriptedModel } from '../scripted-model.ts';

const VERSION = '1.19.5';
const PACKAGE = `opencode-${process.platform}-${process.arch}`;

const DIALECT: Dialect = {
  permission: {
    name: 'bash',
    arguments: { command: 'echo permitted', description: 'Print a word' },
    denied: (result) => result.trim() !== 'permitted',
  },
  question: {
    name: 'question',
    arguments: {
      questions: [
        {
          question: 'Which one?',
          header: 'Choice',
          options: [
            { label: 'A', description: 'The first' },
            { label: 'B', description: 'The second' },
          ],
        },
      ],
    },
    chosen: (result) => /="(.*?)"/.exec(result)?.[1] ?? 'nothing',
  },
  subagent: {
    name: 'task',
    arguments: { description: 'Child task', prompt: 'Hello, child', subagent_type: 'general' },
  },
};

const DISABLED = [
  'AUTOUPDATE',
  'MODELS_FETCH',
  'DEFAULT_PLUGINS',
  'LSP_DOWNLOAD',
  'CLAUDE_CODE',
  'EXTERNAL_SKILLS',
  'PROJECT_CONFIG',
];

/** Run `binary` in `cwd` with `env` and nothing else, as `serve` or as `acp`. */
export async function setUp() {
  const modules = await install('opencode', { dependencies: { [PACKAGE]: VERSION } });
  const home = await realpath(await mkdtemp(join(tmpdir(), 'throughline-opencode-')));
  const cwd = join(home, 'project');
  await mkdir(cwd);
  const sink = await startSink();
  const dialect = { ...DIALECT };
  const model = await startScriptedModel(dialect);
  const gate = await startRateLimit(model.url);
  return {
    binary: join(modules, PACKAGE, 'bin', 'opencode'),
    cwd,
    env: {
      PATH: '/usr/bin:/bin',
      HOME: home,
      TMPDIR: home,
      OPENCODE_PURE: '1',
      OPENCODE_CONFIG_CONTENT: JSON.stringify(config(gate.url, sink.url)),
      ...Object.fromEntries(DISABLED.map((name) => [`OPENCODE_DISABLE_${name}`, '1'])),
      OPENCODE_MODELS_URL: sink.url,
      HTTP_PROXY: sink.url,
      HTTPS_PROXY: sink.url,
      NO_PROXY: '127.0.0.1,localhost',
      npm_config_registry: sink.url,
      npm_config_fetch_retries: '0',
    },
    model,
    dialect,
    limitRate: gate.limit,
    /** Call it once the binary has exited. */
    async close() {
      sink.close();
      gate.close();
      await model.close();
      await rm(home, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}

async function startRateLimit(target: string) {
  const proxy = createProxyServer({ target });
  let limited = false;
  const server = createServer((request, response) => {
    if (!limited) return void proxy.web(request, response).catch(() => response.destroy());
    response.writeHead(429, { 'content-type': 'application/json', 'retry-after': '2' });
    response.end(JSON.stringify({ error: { message: 'Slow down' } }));
  });
  return {
    url: `http://127.0.0.1:${await listen(server)}`,
    limit: (on: boolean) => void (limited = on),
    close: () => server.close().closeAllConnections(),
  };
}

function config(modelUrl: string, sinkUrl: string) {
  return {
    autoupdate: false,
    share: 'disabled',
    snapshot: false,
    lsp: false,
    formatter: false,
    plugin: [],
    enterprise: { url: sinkUrl },
    enabled_providers: ['mock'],
    model: 'mock/m',
    small_model: 'mock/m',
    permission: { bash: 'ask', edit: 'ask', webfetch: 'deny', websearch: 'deny' },
    // By default a refusal ends the turn, and the model never gets to say "Denied".
    experimental: { continue_loop_on_deny: true },
    provider: {
      mock: {
        npm: '@ai-sdk/openai-compatible',
        options: { baseURL: `${modelUrl}/v1`, apiKey: 'unused' },
        models: { m: { tool_call: true, limit: { context: 1_000_000, output: 4096 } } },
      },
    },
  };
}
