// The embedded Host in front of Claude Code, Codex and Gemini CLI.
import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connect, textOf, until } from '../../server/support.ts';
import { start } from '../embedded/index.ts';
import { AFTER, BEFORE, FILE, PLAN } from './model.ts';
import { AGENTS, setUp } from './setup.ts';

const UNATTENDED = {
  'claude-code': ['acceptEdits', 'auto'],
  codex: ['workspace-write', 'agent', 'agent-full-access'],
  gemini: ['autoEdit', 'yolo'],
};

describe.each(Object.keys(AGENTS))('%s', (name) => {
  let agent, host;
  beforeAll(async () => {
    agent = await setUp(name);
    host = await start({ agent: agent.command });
  });
  afterAll(async () => {
    await host?.stop();
    await agent?.close();
  });

  async function open(id?) {
    const { connection, open } = await connect(host.hostUrl);
    const session = await open(id);
    const parts = async () => (await session.page()).rows.flatMap((row) => row.parts);
    const request = () => until(async () => (await connection.requests(session))[0]);
    return {
      ...session,
      connection,
      parts,
      request,
      call: (method, params?) => connection.call(method, { sessionId: session.id, ...params }),
      projection: async (key) => (await session.summary()).projections?.[key]?.value,
      lastTool: async () => (await parts()).findLast(({ type }) => type === 'tool'),
      /** Takes the narrowest option of that kind, and resolves the request. */
      async decide(allows) {
        const asked = await request();
        const { id: optionId } = asked.options.find((o) => o.allows === allows && !o.lasting);
        await connection.answer(session, asked.id, { type: 'permission', optionId });
        return asked;
      },
    };
  }

  test('a reply streams into one row, a stop ends another, and the session goes on', async () => {
    const session = await open();
    await session.turn('Please count 20');
    const [, reply] = await session.texts();
    expect(reply).toMatch(/^word1 word2 .* word20$/);
    expect(session.upserts().some((row) => row.streaming && textOf(row) !== reply)).toBe(true);

    await session.send('Please count 9999');
    await until(async () => (await session.texts())[3]?.includes('word2'));
    await session.connection.stop(session);
    await session.turn('Please go on');
    expect((await session.texts()).slice(4)).toEqual([
      'Stopped.',
      'Please go on',
      'You said: Please go on',
    ]);
  });

  test('a command shows its output', async () => {
    const command = 'echo one; echo two';
    const session = await open();
    await session.send(`Please run ${command}`);
    // The others do not ask before a harmless command.
    if (name === 'gemini')
      expect((await session.decide(true)).previews[0]).toEqual({ type: 'command', command });
    await session.idle();
    expect(await session.lastTool()).toMatchObject({
      state: 'done',
      output: expect.stringMatching(/^one\s+two\s*$/),
      previews: [{ type: 'command', command }],
    });
  });

  test('an edit is denied, and then allowed, on its diff', async () => {
    const session = await open();
    const diff = {
      type: 'diff',
      path: expect.stringContaining(FILE),
      oldText: BEFORE,
      newText: AFTER,
    };
    for (const [allows, state, text] of [
      [false, 'denied', BEFORE],
      [true, 'done', AFTER],
    ]) {
      await session.send('Please edit');
      expect((await session.decide(allows)).previews).toEqual([diff]);
      await session.idle();
      expect(await session.lastTool()).toMatchObject({ state, previews: [{ type: 'diff' }] });
      expect(readFileSync(agent.file, 'utf8')).toBe(text);
    }
  });

  test('after SIGKILL it has the conversation and the mode, and nothing is recorded twice', async () => {
    const before = await open();
    await before.call('prepare');
    const mode = async (session) =>
      (await session.projection('settings')).find(({ category }) => category === 'mode');
    const { id, options } = await until(() => mode(before));
    const unattended = options.filter((option) => option.unattended).map(({ value }) => value);
    // Claude Code does not offer this one to root.
    expect(unattended.filter((value) => value !== 'bypassPermissions')).toEqual(UNATTENDED[name]);
    const value = UNATTENDED[name][0];
    await before.call('configure', { id, value });
    await before.turn('Please remember me');
    await until(async () => (await before.projection('commands'))?.length);
    await host.restart();

    const after = await open(before.id);
    await after.turn('Please go on');
    expect(await after.texts()).toEqual([
      'Please remember me',
      'You said: Please remember me',
      'Please go on',
      'You said: Please go on',
    ]);
    expect(JSON.stringify(agent.model.requests.at(-1))).toContain('You said: Please remember me');
    expect((await mode(after)).value).toBe(value);
  });

  if (name === 'codex') {
    test('a command that outlives its turn is shown to its end', async () => {
      const session = await open();
      await session.turn('Please start until [ -e ended ]; do sleep 0.1; done; echo late');
      expect((await session.lastTool()).state).toBe('running');
      execFileSync('touch', ['ended'], { cwd: agent.command.cwd });
      await expect
        .poll(session.lastTool, { timeout: 30_000 })
        .toMatchObject({ state: 'done', output: 'late\n' });
    });
  }

  if (name === 'claude-code') {
    test('what it says when a background job ends is shown', async () => {
      const session = await open();
      await session.turn('Please start sleep 2');
      await expect.poll(session.texts, { timeout: 30_000 }).toContain('It has ended.');
    });

    test('its question takes an answer of one’s own, and its plan is shown before it goes ahead', async () => {
      const session = await open();
      await session.send('Please ask');
      const { id, questions } = await session.request();
      expect(questions).toMatchObject([
        {
          text: 'Which one?',
          freeText: true,
          options: [{ label: 'A', description: 'Take A' }, { label: 'B' }, {}],
        },
      ]);
      await session.connection.answer(session, id, {
        type: 'question',
        answers: { [questions[0].id]: ['Neither'] },
      });
      await session.idle();
      expect((await session.lastTool()).output).toContain('"Neither"');

      await session.send('Please plan');
      expect((await session.decide(true)).previews).toEqual([{ type: 'text', text: PLAN }]);
      await session.idle();
    });

    test('a file that it would overwrite is not shown as a new one', async () => {
      const session = await open();
      await session.send('Please overwrite nothing');
      const oldText = readFileSync(agent.file, 'utf8');
      expect((await session.decide(false)).previews).toMatchObject([
        { oldText, newText: 'nothing' },
      ]);
      await session.idle();
    });

    test('a deleted session’s transcript goes from the agent’s folder, after a restart too', async () => {
      const folder = join(agent.command.env.HOME, '.claude/projects');
      const isKept = () => spawnSync('grep', ['-rq', 'Please keep quiet', folder]).status === 0;
      const session = await open();
      await session.turn('Please keep quiet');
      await until(isKept);
      await host.restart();
      await host.deleteSession(session.id);
      await until(() => !isKept());
    });

    test('a deleted session’s process ends', async () => {
      const processes = () =>
        execFileSync('ps', ['-eww', '-o', 'pid=,args='], { encoding: 'utf8' }).match(
          /^ *\d+(?= .*claude-agent-sdk)/gm,
        ) ?? [];
      const others = processes();
      const session = await open();
      await session.turn('Please wait');
      const own = processes().filter((pid) => !others.includes(pid));
      expect(own).not.toEqual([]);
      await host.deleteSession(session.id);
      await until(() => !processes().some((pid) => own.includes(pid)));
    });
  }
});
