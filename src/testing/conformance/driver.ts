import type { CreateOptions } from '../../shared/model.ts';
import type { Adapter } from '../../worker/connection/contract.ts';

/** How the suite reaches a Host. Leaving out an optional member leaves out the cases that need it. */
export interface ConformanceDriver {
  /** Called once for each connection. All must reach the same Host. */
  adapter(): Adapter;
  /** Appends at least `count` rows, which followers get as live events. */
  seed(sessionId: string, count: number): Promise<void> | void;
  /** Prompts that steer the agent. To any other text it must reply with some text. */
  readonly prompts: {
    /** Streams a reply in many pieces, over a second or two. */
    readonly stream: string;
    /** Streams a reply that outlasts `timeoutMs`, unless it is stopped. */
    readonly endless: string;
    /** Asks for one permission, then replies. */
    readonly permission?: string;
    /** Asks one set of questions with options, then replies. */
    readonly question?: string;
    /** Calls one tool that runs in the page, then replies. */
    readonly tool?: string;
    /** Tells a `transient` value that has this prompt's text in it, and replies without that text. */
    readonly transient?: string;
    /** Runs a child session that writes a row, then replies. */
    readonly subagent?: string;
  };
  /** What the adapter claims. A case fails if it does not hold. */
  readonly supports?: {
    readonly clientSessionIds?: boolean;
    readonly lookup?: boolean;
    /** On the route to an idle session. */
    readonly deduplication?: boolean;
    readonly identity?: boolean;
    readonly pageAt?: boolean;
    readonly changes?: boolean;
    readonly rename?: boolean;
    readonly delete?: boolean;
    readonly withdraw?: boolean;
    readonly files?: boolean;
    readonly replace?: boolean;
    /** `stop` spares a turn that began after the row that it is given. */
    readonly lateStop?: boolean;
    /** `delete` refuses a session that has a prompt which the user did not know of. */
    readonly lateDelete?: boolean;
    /** `takesMessages`. The Host copies a prompt's `data.ui` to its row. */
    readonly messages?: boolean;
    readonly markRead?: boolean;
    readonly search?: boolean;
  };
  /** What a Host that is no more than a route and a database cannot do. */
  readonly lacks?: {
    /** Its latest page is always the whole history. */
    readonly cursors?: boolean;
    /** It cannot tell a session that it has deleted, or never had, from an empty one. */
    readonly unknownSessions?: boolean;
    /** Its list does not say that another client's turn is running. */
    readonly runningInList?: boolean;
  };
  /** Deletes a session at the Host. */
  readonly delete?: (sessionId: string) => Promise<void> | void;
  /** Cuts every open connection. New ones must work afterwards. */
  readonly disconnect?: () => Promise<void> | void;
  /** Crashes the Host, and resolves when it is back with its data. */
  readonly restart?: () => Promise<void> | void;
  /** Puts another Host or user behind the address, and resolves a function that undoes it. */
  readonly swap?: () => Promise<() => Promise<void> | void>;
  /** Handed to every `create`. */
  readonly createOptions?: CreateOptions;
  /** The longest that one case may take. The default is 30,000. */
  readonly timeoutMs?: number;
}

export interface ConformanceCase {
  readonly name: string;
  /** Rejects with the promise that the adapter broke. Run one case at a time. */
  readonly run: () => Promise<void>;
}
