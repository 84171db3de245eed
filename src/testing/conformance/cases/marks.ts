import { assert, assertEqual } from '../assert.ts';
import { Client } from '../client.ts';
import { open, turn } from '../steps.ts';
import type { Case } from '../trial.ts';

export const markCases: Case[] = [
  {
    name: 'a read mark reaches another client, only rises, and lies below the next reply',
    applies: (driver) => driver.supports?.markRead,
    async body(trial) {
      const follower = await open(trial);
      const { client, session } = follower;
      const other = await Client.connect(trial);
      await turn(follower, 'Soon read');
      const repliedAt = (await client.summary(session))?.repliedAt;
      assert(repliedAt, 'A session whose agent has finished needs `repliedAt`.');

      await client.host.markRead?.(session, repliedAt);
      await trial.until('a list event has the mark', () => {
        return other.listed.get(session.id)?.readUpTo === repliedAt;
      });
      await client.host.markRead?.(session, repliedAt - 1);
      assertEqual((await other.summary(session))?.readUpTo, repliedAt, 'A mark went back.');

      await turn(follower, 'Not read');
      const { readUpTo = 0, repliedAt: latest = 0 } = (await other.summary(session)) ?? {};
      assert(latest > readUpTo, 'A reply that came after the mark counts as read.');
    },
  },
];
