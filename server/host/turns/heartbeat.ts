import { logging, type NodeContext } from '../context.ts';
import { Loop } from '../loop.ts';

/** Renews this node's lease. For as long as that holds, no other node may take its sessions. */
export class Heartbeat {
  readonly #context: NodeContext;
  readonly #loop: Loop;
  #renewedAt = -Infinity;

  /** `renewed` learns whether another node, or this one, was found to have run out. */
  constructor(context: NodeContext, renewed: (lapse: boolean) => void) {
    this.#context = context;
    this.#loop = new Loop(
      async () => {
        const startedAt = performance.now();
        const expired = (await context.db.cluster?.renew(context.node)) ?? [];
        const lapsed = this.#renewedAt > -Infinity && !this.fresh;
        this.#renewedAt = startedAt;
        renewed(lapsed || expired.length > 0);
      },
      logging(context, 'renewing the lease failed'),
    );
  }

  /** Whether no other node can have taken this one for dead. */
  get fresh(): boolean {
    const { db, leaseMs } = this.#context;
    return !db.cluster || performance.now() - this.#renewedAt < leaseMs;
  }

  /** Resolves once this node has been among the living. Until then it may hold no session. */
  async joined(): Promise<void> {
    if (this.#renewedAt === -Infinity) await this.renew();
  }

  renew(): Promise<void> {
    return this.#loop.pass();
  }
}
