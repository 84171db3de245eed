import { parseArgs } from 'node:util';
import { soak } from './soak.ts';
import { unfencedScript } from './unfenced.ts';

const USAGE = `Usage: npm run soak:host -- [options]

  --seed N     the first seed (default 1)
  --seeds N    how many to run (default 5)
  --rounds N   how often each fault strikes in one seed (default 10)
  --pooled     go through PgBouncer, beside another app
  --no-fence   take the fence out, to see the soak fail`;

const number = (fallback) => ({ type: 'string', default: fallback });
const flag = { type: 'boolean' };
const { values } = parseArgs({
  options: {
    seed: number('1'),
    seeds: number('5'),
    rounds: number('10'),
    pooled: flag,
    'no-fence': flag,
    help: flag,
  },
});
const [first, seeds, rounds] = [values.seed, values.seeds, values.rounds].map(Number);
if (values.help || ![first, seeds, rounds].every((value) => Number.isInteger(value) && value > 0)) {
  console.error(USAGE);
  process.exit(values.help ? 0 : 2);
}

const script = values['no-fence'] ? await unfencedScript() : undefined;
for (let seed = first; seed < first + seeds; seed++) {
  const { problems, prompts, interrupted, tools, errors } = await soak({
    seed,
    rounds,
    script,
    pooled: values.pooled,
  });
  console.log(
    `Seed ${seed}: ${prompts} prompts, ${interrupted} with a notice, ${tools} approved tools, ${problems.length} problems.`,
  );
  if (problems.length === 0) continue;
  console.log([...problems.slice(0, 20), 'The nodes logged:', ...new Set(errors)].join('\n'));
  process.exitCode = 1;
}
