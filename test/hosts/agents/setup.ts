// Pinned coding agents, each with a home of its own, and pointed at nothing but a scripted model.

import { mkdir, mkdtemp, realpath, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { startSink } from '../../support/ports.ts';
import { install } from '../install.ts';
import { claudeCode } from './claude-code.ts';
import { codex } from './codex.ts';
import { gemini } from './gemini.ts';
import { BEFORE, FILE, startModel } from './model.ts';

export const AGENTS = { 'claude-code': claudeCode, codex, gemini };

/** Run `command` as it is, with no other environment. */
export async function setUp(name, script?) {
  const agent = AGENTS[name];
  const modules = await install(name, { dependencies: agent.packages });
  const home = await realpath(await mkdtemp(join(tmpdir(), `throughline-${name}-`)));
  const cwd = join(home, 'project');
  const sink = await startSink();
  const model = await startModel(agent.api, agent.tools(cwd), script);
  const { argv, env, files } = agent.launch({ modules, modelUrl: model.url, home });
  for (const [file, text] of Object.entries({ ...files, [`project/${FILE}`]: BEFORE })) {
    await mkdir(dirname(join(home, file)), { recursive: true });
    await writeFile(join(home, file), text);
  }
  await mkdir(join(home, 'tmp'));
  return {
    command: {
      argv,
      cwd,
      env: {
        PATH: '/usr/bin:/bin',
        SHELL: '/bin/bash',
        HOME: home,
        TMPDIR: join(home, 'tmp'),
        HTTP_PROXY: sink.url,
        HTTPS_PROXY: sink.url,
        NO_PROXY: '127.0.0.1,localhost',
        ...env,
      },
    },
    file: join(cwd, FILE),
    model,
    /** Call it once the agent has been told to end. */
    async close() {
      sink.close();
      await model.close();
      await rm(home, { recursive: true, force: true, maxRetries: 10 });
    },
  };
}
