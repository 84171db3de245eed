// Reading one session's state, and creating one.

import * as v from 'valibot';
import { ignore } from '../../../shared/async.ts';
import { ThroughlineError } from '../../../shared/errors.ts';
import type { CreateOptions } from '../../../shared/model.ts';
import { parse } from '../../../shared/wire/http.ts';
import type { SessionRef } from '../../connection/contract.ts';
import { ask, type KandevApi, listOf, sessionPath, text } from './api.ts';

const KandevSession = v.object({
  id: v.string(),
  task_id: v.string(),
  name: text,
  state: text,
  pending_action: text,
  queue_incarnation_id: text,
  updated_at: text,
});
export type KandevSession = v.InferOutput<typeof KandevSession>;

const Workspaces = v.object({
  workspaces: listOf(v.object({ id: v.string(), default_agent_profile_id: text })),
});
const Profile = v.object({
  id: v.string(),
  enabled: v.optional(v.boolean(), true),
  cli_passthrough: v.optional(v.boolean()),
});
const Agents = v.object({ agents: listOf(v.object({ profiles: listOf(Profile) })) });
const Created = v.object({ task_id: v.string(), session_id: v.string() });

export async function sessionsOf(link: KandevApi, taskId: string): Promise<KandevSession[]> {
  const reply = v.object({ sessions: listOf(KandevSession) });
  return (await ask(link, 'task.session.list', { task_id: taskId }, reply)).sessions;
}

/** A session's address is its task's id, without which only HTTP finds it. Throws `gone`. */
export async function readSession(
  link: KandevApi,
  { id, address }: SessionRef,
): Promise<KandevSession> {
  const siblings = typeof address === 'string' ? await sessionsOf(link, address) : [];
  return (
    siblings.find((session) => session.id === id) ??
    parse(v.object({ session: KandevSession }), await link.http(sessionPath(id)), 'session').session
  );
}

export async function workspacesOf(link: KandevApi) {
  return (await ask(link, 'workspace.list', {}, Workspaces)).workspaces;
}

/** Starts a quick chat, which needs neither a workflow nor a repository. */
export async function createChat(link: KandevApi, { title, options = {} }: CreateOptions) {
  const { workspace_id: wanted, ...rest } = options;
  // It is needed only if the workspace has no default, but to ask then would cost a round trip.
  const fallback = rest.agent_profile_id ? undefined : firstProfile(link);
  fallback?.catch(ignore);
  const workspace = (await workspacesOf(link)).find(({ id }) => !wanted || id === wanted);
  if (!workspace) {
    const which = wanted ? ` ${JSON.stringify(wanted)}` : '';
    throw new ThroughlineError('rejected', `Kandev has no workspace${which} to start a chat in.`);
  }
  const agent_profile_id =
    rest.agent_profile_id || workspace.default_agent_profile_id || (await fallback);
  const path = `/workspaces/${encodeURIComponent(workspace.id)}/quick-chat`;
  return parse(Created, await link.http(path, { ...rest, title, agent_profile_id }), 'new chat');
}

async function firstProfile(link: KandevApi): Promise<string> {
  const profile = parse(Agents, await link.http('/agents'), 'agent list')
    .agents.flatMap(({ profiles }) => profiles)
    // A passthrough profile is a terminal, and has no transcript.
    .find(({ enabled, cli_passthrough }) => enabled && !cli_passthrough);
  if (profile) return profile.id;
  throw new ThroughlineError('rejected', 'Kandev has no agent profile. Add one in its settings.');
}
