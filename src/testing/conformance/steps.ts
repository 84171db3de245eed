// The steps that cases are written in.

import { canonical } from '../../shared/canonical.ts';
import { hasCode } from '../../shared/errors.ts';
import type { HostRow, Prompt } from '../../shared/model.ts';
import type { Delivery, Route, SessionRef } from '../../worker/connection/contract.ts';
import { textOf } from '../text.ts';
import { assert } from './assert.ts';
import { Client } from './client.ts';
import { Observer } from './observer.ts';
import type { Trial } from './trial.ts';

export interface Sent {
  readonly prompt: Prompt;
  readonly route: Route;
  readonly delivery: Delivery;
}

/** Follows `session`, or a new one, on a connection of its own. */
export async function open(trial: Trial, session?: SessionRef): Promise<Observer> {
  const client = await Client.connect(trial);
  return Observer.start(client, session ?? (await client.create()));
}

export function newPrompt(text: string): Prompt {
  return { id: crypto.randomUUID(), parts: [{ type: 'text', text }] };
}

export function send(follower: Observer, text: string): Promise<Sent> {
  return sendPrompt(follower, newPrompt(text));
}

export function sendPrompt(
  follower: Observer,
  prompt: Prompt,
  files?: ReadonlyMap<string, Blob>,
): Promise<Sent> {
  const { client, session } = follower;
  return client.trial.until('the Host takes a prompt', async () => {
    await follower.ready();
    try {
      const route = client.trial.ledger.value(await client.host.route(session));
      const delivery = await client.host.send(session, prompt, route, files);
      assert(
        ['accepted', 'queued', 'stored'].includes(delivery),
        '`send` must resolve a delivery.',
      );
      return { prompt, route, delivery };
    } catch (error) {
      if (hasCode(error, 'busy')) return undefined;
      throw error;
    }
  });
}

export function rowsOf(rows: readonly HostRow[], { prompt }: Sent): HostRow[] {
  return rows.filter((row) => row.promptId === prompt.id);
}

/** The agent's text between a prompt's row and the next prompt's. */
export function replyTo(rows: readonly HostRow[], { prompt }: Sent): string {
  let current: string | undefined;
  let reply = '';
  for (const row of rows) {
    current = row.promptId ?? current;
    if (current === prompt.id && row.role === 'agent') reply += textOf(row);
  }
  return reply;
}

export async function replyBegins(follower: Observer, sent: Sent): Promise<void> {
  const { trial } = follower.client;
  await trial.until('a live row carries the prompt’s id', () => rowsOf(follower.rows, sent)[0]);
  await trial.until('the agent’s reply follows the prompt', () => replyTo(follower.rows, sent));
}

/** Waits until the session is idle, and its live rows equal its paged rows. Resolves those. */
export async function settled(follower: Observer): Promise<HostRow[]> {
  const { client, session } = follower;
  await client.trial.until('the session is listed as idle', async () => {
    return (await client.summary(session))?.running === false;
  });
  return client.trial.until('live rows equal paged rows, with none streaming', async () => {
    const paged = await follower.history();
    const live = follower.rows;
    for (let index = 0; index < Math.max(paged.length, live.length); index++) {
      const [a, b] = [canonical(live[index]), canonical(paged[index])];
      if (a !== b) return new Error(`\n  live:  ${a}\n  paged: ${b}`);
      if (live[index]?.streaming) return new Error(`still streaming: ${a}`);
    }
    return paged;
  });
}

export async function finished(follower: Observer, sent: Sent): Promise<HostRow[]> {
  await replyBegins(follower, sent);
  return settled(follower);
}

export async function turn(follower: Observer, text: string): Promise<Sent> {
  const sent = await send(follower, text);
  await finished(follower, sent);
  return sent;
}

/** Waits for what makes the engine let go of a prompt's text. */
export async function stored(follower: Observer, sent: Sent): Promise<void> {
  const { client, session } = follower;
  if (!client.adapter.provisionalRows || sent.delivery === 'stored') return;
  await client.trial.until('the prompt is reported stored', async () => {
    if (follower.stored.has(sent.prompt.id)) return true;
    if (follower.breaks === 0) return false;
    return (await client.host.lookup?.(session, sent.prompt, sent.route)) === 'stored';
  });
}

export async function seed(follower: Observer, count: number): Promise<HostRow[]> {
  const { trial } = follower.client;
  const wanted = follower.rows.length + count;
  await trial.driver.seed(follower.session.id, count);
  await trial.until('the seeded rows arrive as live events', () => follower.rows.length >= wanted);
  return settled(follower);
}
