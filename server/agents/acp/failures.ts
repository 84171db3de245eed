import * as acp from '@agentclientprotocol/sdk';
import * as v from 'valibot';
import { toInfo } from '../../../src/shared/errors.ts';

const AUTH_REQUIRED = -32000;
const NOT_FOUND = -32002;
const DETAIL_CHARS = 500;

/** Where agents built on the SDK put the message of what they threw. */
const Thrown = v.object({ details: v.string() });

export function isNotFound(error: unknown): boolean {
  return error instanceof acp.RequestError && error.code === NOT_FOUND;
}

/** An agent's error, in words for the user. */
export function explain(error: unknown, authMethods: readonly acp.AuthMethod[]): string {
  const lines = [`The agent failed: ${toInfo(error).message}`];
  if (error instanceof acp.RequestError) {
    const { data, code } = error;
    if (data)
      lines.push((v.is(Thrown, data) ? data.details : JSON.stringify(data)).slice(0, DETAIL_CHARS));
    if (code === AUTH_REQUIRED) {
      lines.push('Sign in with the agent’s own command, on the machine that runs it.');
      for (const { name, description } of authMethods)
        lines.push(`- ${name}${description ? `: ${description}` : ''}`);
    }
  }
  return lines.join('\n');
}
