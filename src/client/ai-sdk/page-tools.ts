import { ignore } from '../../shared/async.ts';
import type { PendingRequest } from '../../shared/model.ts';
import { findCall } from './approvals.ts';
import type { ChatContext } from './options.ts';

type ToolRequest = Extract<PendingRequest, { type: 'tool' }>;

/** Runs `onToolCall` for the calls that wait for the page, if this is the tab to do so. */
export class PageTools {
  readonly #chat: ChatContext;
  /** The claims that have not been won, by request. */
  readonly #claims = new Map<string, AbortController>();
  /** The ids of the calls that `onToolCall` is at work on. */
  readonly running = new Set<string>();

  constructor(chat: ChatContext) {
    this.#chat = chat;
  }

  /** Claims the calls in `requests`, and no longer waits for any other. */
  review(requests: readonly PendingRequest[]): void {
    const calls = requests.filter((request) => request.type === 'tool');
    const wanted = this.#chat.options().onToolCall ? calls : [];
    for (const [id, claim] of this.#claims) {
      if (wanted.some((request) => request.id === id)) continue;
      claim.abort();
      this.#claims.delete(id);
    }
    for (const request of wanted) {
      if (!this.#claims.has(request.id)) void this.#run(request).catch(this.#chat.fail);
    }
  }

  async #run({ id, toolId, name, input }: ToolRequest): Promise<void> {
    const { session } = this.#chat;
    const claim = new AbortController();
    this.#claims.set(id, claim);
    // It fails only if it is called off, or the tab has ended.
    if (!(await session.claim(id, { signal: claim.signal }).catch(ignore))) return;
    if (claim.signal.aborted) return;
    // From here it is never given up, or another tab would run the tool too.
    this.#claims.set(id, new AbortController());

    const call = findCall(this.#chat.messages(), ({ toolCallId }) => toolCallId === toolId);
    const {
      type,
      title,
      callProviderMetadata: providerMetadata,
      toolMetadata,
    } = { ...call } as Fields;
    const known = {
      dynamic: type === 'dynamic-tool' || undefined,
      title,
      providerMetadata,
      toolMetadata,
    };
    const toolCall = {
      type: 'tool-input-available',
      toolCallId: toolId,
      toolName: name,
      input,
      ...Object.fromEntries(Object.entries(known).filter(([, value]) => value !== undefined)),
    };
    this.running.add(toolId);
    try {
      await this.#chat.options().onToolCall?.({ toolCall });
    } finally {
      this.running.delete(toolId);
    }
  }
}

type Fields = Readonly<Record<string, unknown>>;
