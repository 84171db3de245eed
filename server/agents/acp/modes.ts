// In which modes an agent asks before it acts. ACP does not say, so they are known by their ids.

import { ThroughlineError } from '../../../src/shared/errors.ts';
import type { Setting } from '../../../src/shared/model.ts';

const UNATTENDED =
  /bypass|yolo|full.?access|accept.?edits|auto|^agent$|workspace.?write|danger|skip.?perm/i;
/** In these it refuses where it would ask, which is safe but gets little done. */
const REFUSING = /plan|dont.?ask/i;

export function isUnattended(mode: string): boolean {
  return UNATTENDED.test(mode);
}

/** The mode for a session whose user has picked none. `named` is from `INITIAL_AGENT_MODE`. */
export function startingMode({ value, options }: Setting, named: string | undefined): string {
  const offered = options.map((option) => option.value);
  const safe = offered.filter((mode) => !isUnattended(mode));
  const asking = safe.find((mode) => !REFUSING.test(mode)) ?? safe[0];
  const mode = named || (isUnattended(value) ? asking : value);
  if (mode !== undefined && offered.includes(mode)) return mode;
  const missing = named ? `no mode "${named}"` : 'no mode in which it asks before it acts';
  throw new ThroughlineError(
    'host-error',
    `The agent has ${missing}. Set INITIAL_AGENT_MODE to one of ${offered.join(', ')}.`,
  );
}

/** No mode of OpenCode's asks by default: its permissions decide, and they allow everything. */
export const ASKING_ENV = { OPENCODE_PERMISSION: '{"edit":"ask","bash":"ask"}' };
