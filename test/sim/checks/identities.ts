import type { TabProcess } from '../browser/browser.ts';
import type { ModelHost } from '../host/host.ts';
import type { World } from '../world.ts';

/** Whom a tab showed: by its data, or by the opaque name in its status. It may show neither. */
export interface Owner {
  readonly host?: ModelHost;
  readonly identity?: string;
}

/** Tells whose data a snapshot holds, and fails if it holds that of two. */
export class Identities {
  readonly #world: World;
  readonly #hostsByIdentity = new Map<string, ModelHost>();

  constructor(world: World) {
    this.#world = world;
  }

  /** By a title, a row's id or a request's id. */
  named(text: string | undefined): ModelHost | undefined {
    return this.#world.hosts.find(({ name }) => name === text?.[0]);
  }

  /** Undefined if nothing in the list or the session shows whose it is. */
  behind(snapshot: any): ModelHost | undefined {
    const { hosts, prompts } = this.#world;
    if (hosts.length === 1) return hosts[0];
    const { title, rows, requests = [], pending } = snapshot;
    const texts = [
      title,
      ...[...rows, ...requests].map((item) => (pending ? item.id : item.title)),
    ];
    const owners = (pending ?? []).map((prompt) => this.resolve(prompts.of(prompt).owner));
    return this.#only([...texts.map((text) => this.named(text)), ...owners], snapshot);
  }

  /** A tab's status, list and sessions have to agree. */
  shownIn({ sync, open }: TabProcess): Owner {
    const { hosts } = this.#world;
    if (hosts.length === 1) return { host: hosts[0] };
    const { identity } = sync.status.getSnapshot();
    const stores = [sync.sessions, ...Array.from(open.values(), ({ session }) => session)];
    const snapshots = stores.map((store) => store.getSnapshot());
    const shown = snapshots.map((snapshot) => this.behind(snapshot));
    const host = this.#only([...shown, this.resolve({ identity })], { identity, snapshots });
    if (host) this.resolve({ identity }, host);
    return { host, identity };
  }

  /** An opaque name belongs to the first Host that it is `seenWith`. */
  resolve({ host, identity }: Owner, seenWith?: ModelHost): ModelHost | undefined {
    if (host || identity === undefined) return host;
    if (seenWith && !this.#hostsByIdentity.has(identity)) {
      this.#hostsByIdentity.set(identity, seenWith);
    }
    return this.#hostsByIdentity.get(identity);
  }

  #only(hosts: (ModelHost | undefined)[], shown: unknown): ModelHost | undefined {
    const { sim } = this.#world;
    const first = hosts.find(Boolean);
    const other = hosts.find((host) => host && host !== first);
    if (other) {
      const detail = `${sim.current.name} has ${first!.name} and ${other.name} in ${JSON.stringify(shown)}`;
      sim.fail('nothing mixes two identities', detail);
    }
    return first;
  }
}
