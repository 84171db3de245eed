// What each real agent shows its model of a prompt's files.
import { expect, onTestFinished, test } from 'vitest';
import { eventually } from '../../server/puppet.ts';
import { startAgent } from '../../server/runner-session.ts';
import { AGENTS, setUp } from './setup.ts';

/** One red pixel. */
const PNG =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC';

test.each(Object.keys(AGENTS))(
  '%s gets an image, a text and a link',
  async (name) => {
    const agent = await setUp(name);
    onTestFinished(() => agent.close());
    const session = startAgent(agent.command)();
    const turn = session.turn('Please look', [
      ['dot.png', 'image/png', Buffer.from(PNG, 'base64')],
      ['notes.txt', 'text/plain', Buffer.from('The word is zeppelin.')],
      ['report.pdf', 'application/pdf', Buffer.from('%PDF-1.4\n\xff', 'latin1')],
    ]);
    // Gemini CLI asks before it reads outside its folder.
    if (name === 'gemini') {
      const request = await eventually(() => session.requests[0]);
      const { id } = request.options.find(({ allows, lasting }) => allows && !lasting);
      request.answer({ type: 'permission', optionId: id });
    }
    await turn;
    expect(session.parts().filter(({ state }) => state === 'stopped')).toEqual([]);
    const shown = JSON.stringify(agent.model.requests.at(-1));
    for (const piece of [PNG.slice(0, 10), 'The word is zeppelin.', 'report.pdf']) {
      expect(shown.includes(piece), piece).toBe(true);
    }
  },
  600_000,
);
