import { expect, test } from 'vitest';
import { hasPooler } from '../data/pooler.ts';
import { hasPostgres } from '../server/postgres.ts';
import { soak } from './soak.ts';
import { unfencedScript } from './unfenced.ts';

const LIMIT_MS = 480_000;

test
  .runIf(hasPostgres)
  .each([['directly', false], ...(hasPooler ? [['through a pooler', true]] : [])])(
  'three nodes that connect %s lose, repeat and reorder nothing through kills, deploys, freezes, cuts and a restart',
  async (_, pooled) => {
    const { problems, prompts, interrupted, tools, nodes } = await soak({
      seed: 1,
      rounds: 1,
      pooled,
    });
    expect(problems).toEqual([]);
    expect(nodes).toBe(3);
    expect(prompts).toBeGreaterThan(50);
    expect(tools).toBeGreaterThan(0);
    expect(interrupted).toBeGreaterThan(0);
  },
  LIMIT_MS,
);

test.runIf(hasPostgres)(
  'without the fence, the soak catches a frozen node that writes',
  async () => {
    const script = await unfencedScript();
    const caught = [];
    // A node that is frozen inside a transaction loses its connection, and learns that it is out
    // before it can write. So not every freeze reaches the fence.
    for (let seed = 1; seed <= 8 && caught.length === 0; seed++) {
      const { problems } = await soak({
        seed,
        rounds: 2,
        faults: ['freeze'],
        script,
        approvers: 0,
        settleMs: 2000,
      });
      caught.push(...problems.filter((problem) => problem.includes('A fenced node wrote')));
    }
    expect(caught).not.toEqual([]);
  },
  LIMIT_MS,
);
