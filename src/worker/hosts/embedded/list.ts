import { parse } from '../../../shared/wire/http.ts';
import type { SessionSummary } from '../../connection/contract.ts';
import type { RpcChannel } from './channel.ts';
import { digestOf, inGroups, withProjections } from './protocol.ts';
import * as schemas from './schemas.ts';

/** Pulls the list, of which only the groups travel that differ from what is known here. */
export class RememberedList {
  /** What the last pull had got. If it was cut, the engine has been given none of that. */
  #last: { identity: string; groups: Map<string, SessionSummary[]>; cut: boolean } | undefined;

  async pull(
    channel: RpcChannel,
    identity: string,
    stored?: readonly SessionSummary[],
  ): Promise<SessionSummary[]> {
    const last = this.#last?.identity === identity ? this.#last : undefined;
    const groups = last && (last.cut || !stored) ? new Map(last.groups) : inGroups(stored ?? []);
    for (let more = true; more;) {
      const known = Object.fromEntries([...groups].map(([name, group]) => [name, digestOf(group)]));
      const answer = await channel.request('list', { known });
      const changes = parse(schemas.ListChanges, answer, 'answer to list');
      const filled = (summary: SessionSummary): SessionSummary =>
        withProjections(summary, (index) => changes.values[Number(index)] ?? null);
      for (const [name, sessions] of Object.entries(changes.groups)) {
        groups.set(name, schemas.readableEntries(schemas.Summary, sessions).map(filled));
      }
      ({ more } = changes);
      this.#last = { identity, groups: new Map(groups), cut: more };
    }
    return [...groups.values()].flat();
  }
}
