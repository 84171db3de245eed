import { parse } from '../../../shared/wire/http.ts';
import type { SessionSummary } from '../../connection/contract.ts';
import type { RpcChannel } from './channel.ts';
import { withProjections } from './protocol.ts';
import * as schemas from './schemas.ts';

interface ListGroup {
  readonly digest: string;
  readonly sessions: readonly SessionSummary[];
}

/** The last list seen, in the Host's groups, so that only groups that have changed travel again. */
export class RememberedList {
  #identity: string | undefined;
  #groups: ReadonlyMap<string, ListGroup> = new Map();

  async pull(channel: RpcChannel, identity: string | undefined): Promise<SessionSummary[]> {
    const groups = new Map(identity === this.#identity ? this.#groups : []);
    for (let more = true; more;) {
      const known = Object.fromEntries([...groups].map(([name, { digest }]) => [name, digest]));
      const answer = await channel.request('list', { known });
      // A Host that knows no groups sends the whole list.
      if (Array.isArray(answer)) return schemas.readableEntries(schemas.Summary, answer);
      const changes = parse(schemas.ListChanges, answer, 'answer to list');
      const filled = (summary: SessionSummary): SessionSummary =>
        withProjections(summary, (index) => changes.values[Number(index)] ?? null);
      for (const [name, { digest, sessions }] of Object.entries(changes.groups)) {
        groups.set(name, {
          digest,
          sessions: schemas.readableEntries(schemas.Summary, sessions).map(filled),
        });
      }
      [this.#identity, this.#groups, more] = [identity, new Map(groups), changes.more];
    }
    return [...groups.values()].flatMap(({ sessions }) => sessions);
  }
}
