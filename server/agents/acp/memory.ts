import * as v from 'valibot';
import type { Json } from '../../../src/shared/model.ts';

const Memory = v.object({
  /** The agent's id for the session. Absent before the first prompt, until which few agents keep one. */
  id: v.optional(v.string()),
  /** The value of each setting, since agents go back to their defaults when they load a session. */
  settings: v.optional(v.record(v.string(), v.string())),
  /** Set once the session has started in a mode that asks. Only the user can have changed it since. */
  startedAsking: v.optional(v.boolean()),
});

export type Memory = v.InferOutput<typeof Memory>;

export function recall(memory: Json | undefined): Memory {
  // A session migrated from a format 1 database has the id alone.
  return typeof memory === 'string' ? { id: memory } : v.parse(Memory, memory ?? {});
}
