import * as v from 'valibot';
import type { RunnerSession } from '../../host/agent.ts';

const Memory = v.object({
  /** The agent's id for the session. Absent before the first prompt, until which few agents keep one. */
  id: v.optional(v.string()),
  /** The value of each setting, since agents go back to their defaults when they load a session. */
  settings: v.optional(v.record(v.string(), v.string())),
});

export type Memory = v.InferOutput<typeof Memory>;

export function recall({ memory }: RunnerSession): Memory {
  // A session migrated from a format 1 database has the id alone.
  return typeof memory === 'string' ? { id: memory } : v.parse(Memory, memory ?? {});
}
