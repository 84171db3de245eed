import { deferred } from '../../src/shared/async.ts';
import { ThroughlineError } from '../../src/shared/errors.ts';

export const fault = (code) => new ThroughlineError(code, `The Host says ${code}.`);

export const keyOf = (number) => String(number).padStart(8, '0');

/** Row number `n`, with the id `r<n>`. */
export function row(number, fields = {}) {
  const { text = `row ${number}`, ...rest } = fields;
  const parts = [{ type: 'text', text }];
  return { id: `r${number}`, key: keyOf(number), role: 'agent', time: 0, parts, ...rest };
}

export function rows(first, last, fields?) {
  return Array.from({ length: last - first + 1 }, (_, index) => row(first + index, fields));
}

export function summary(id, fields = {}) {
  return { id, blank: true, running: false, updatedAt: 0, ...fields };
}

/** Draws rows as runs of their numbers, such as `1..40 ~ 157..256`. */
export function draw(shown) {
  const runs = [];
  for (const number of shown.map(({ key }) => Number(key))) {
    const run = runs.at(-1);
    if (run && run[1] + 1 === number) run[1] = number;
    else runs.push([number, number]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}..${last}`)).join(' ~ ');
}

/**
 * A Host that does nothing by itself. A call takes effect when it is made, and `hold` delays only
 * its reply. A prompt is accepted, and has a row only once the test calls `echo`.
 */
export class PuppetHost {
  summaries = [summary('s')];
  rows = { s: [] };
  requests = [];
  route = { name: 'direct', deduplicates: false };
  delivery = 'accepted';
  /** What `lookup` answers, by prompt id. */
  found = new Map();
  /** Set to refuse connections with this code. */
  refusing;
  /** Whom the next connection reaches. */
  identity;
  tokens = [];
  looks = [];
  calls = [];
  follows = new Set();
  /** Ids that it confirms to be gone. */
  deleted = new Set();
  #listeners = new Set();
  #gates = new Map();
  #copies = [];
  #options;

  constructor(options = {}) {
    this.#options = options;
  }

  get connections() {
    return this.#listeners.size;
  }

  callsTo(method) {
    return this.calls.filter((call) => call.method === method);
  }

  /** The text of each prompt that was sent, in order. */
  get sent() {
    return this.callsTo('send').map(({ prompt }) => prompt.parts[0].text);
  }

  /** Holds the reply to the next call of `method`. */
  hold(method) {
    const gate = deferred();
    gate.promise.catch(() => {});
    this.#gates.set(method, [...(this.#gates.get(method) ?? []), gate.promise]);
    return { release: gate.resolve, fail: (code) => gate.reject(fault(code)) };
  }

  emitList(event) {
    for (const listener of this.#listeners) listener.list(event);
  }

  progress() {
    for (const listener of this.#listeners) listener.progress();
  }

  /** Changes a summary, and tells the list. */
  update(id, fields) {
    this.summaries = this.summaries.map((each) => (each.id === id ? { ...each, ...fields } : each));
    this.emitList({ type: 'status', id, ...fields });
  }

  emit(event, id = 's') {
    for (const follow of Array.from(this.follows)) if (follow.id === id) follow.listener(event);
  }

  /** Stores rows without telling anybody. */
  store(added, id = 's') {
    const ids = new Set(added.map((each) => each.id));
    const kept = (this.rows[id] ?? []).filter((each) => !ids.has(each.id));
    this.rows[id] = [...kept, ...added].toSorted((a, b) => (a.key < b.key ? -1 : 1));
  }

  upsert(changed, id = 's') {
    this.store([changed], id);
    this.emit({ type: 'upsert', row: changed }, id);
  }

  /** Deletes rows without telling anybody. */
  erase(...numbers) {
    this.rows.s = this.rows.s.filter(({ key }) => !numbers.includes(Number(key)));
  }

  echo(promptId, number) {
    this.upsert(row(number, { role: 'user', promptId }));
  }

  disconnect(code = 'offline') {
    for (const listener of Array.from(this.#listeners)) listener.closed(fault(code));
  }

  goOffline(code = 'offline') {
    this.refusing = code;
    this.disconnect(code);
  }

  adapter(credentials, dead) {
    const {
      lookup = true,
      keyed,
      vouches,
      beyondChat,
      identifies = true,
      takesMessages,
      also,
      ...flags
    } = this.#options;
    return {
      ...flags,
      connect: async (listener, connection) => {
        if (this.#options.asksForToken) this.tokens.push(await credentials());
        await this.#reply({ method: 'connect' });
        if (this.refusing) throw fault(this.refusing);
        const signal = AbortSignal.any([connection, dead]);
        signal.throwIfAborted();
        this.#listeners.add(listener);
        signal.addEventListener('abort', () => this.#listeners.delete(listener));
        const methods = {
          identity: this.identity,
          takesMessages,
          looking: (inView) => this.looks.push(inView),
          ...(identifies && { identify: () => this.#reply({ method: 'identify' }, this.identity) }),
          ...this.#methods(signal),
          ...((keyed || vouches) && { pageAt: (ref, request) => this.#pageAt(ref, request) }),
          ...(vouches && { changes: (ref, request) => this.#changes(ref, request) }),
          ...(beyondChat && this.#beyondChat()),
          ...also?.((call, value) => this.#reply(call, value)),
        };
        return lookup ? methods : { ...methods, lookup: undefined };
      },
    };
  }

  #methods(connection) {
    const { identity } = this;
    return {
      probe: () => this.#reply({ method: 'probe' }),
      list: () => this.#reply({ method: 'list' }, this.summaries),
      create: ({ id = 'created', title }) => {
        if (title?.length > 1000) return Promise.reject(fault('rejected'));
        this.summaries = [...this.summaries.filter((each) => each.id !== id), summary(id)];
        return this.#reply({ method: 'create', id }, summary(id));
      },
      follow: (ref, listener, signal) => {
        if (this.deleted.has(ref.id)) return Promise.reject(fault('gone'));
        const follow = { id: ref.id, listener };
        this.follows.add(follow);
        for (const ending of [signal, connection]) {
          ending.addEventListener('abort', () => this.follows.delete(follow));
        }
        return this.#reply({ method: 'follow', ...ref });
      },
      page: async ({ id }, { cursor, limit }) => {
        const all = this.rows[id] ?? [];
        const end = cursor === undefined ? all.length : all.findIndex((each) => each.id === cursor);
        const start = Math.max(0, end - limit);
        const page = { rows: all.slice(start, end), older: start > 0 ? all[start].id : undefined };
        await this.#reply({ method: 'page', id, cursor });
        if (end < 0) throw fault('bad-cursor');
        return page;
      },
      route: () => this.route,
      send: ({ id }, prompt, route, files) =>
        this.#reply(
          { method: 'send', id, prompt, route: route.name, files, identity },
          this.delivery,
        ),
      lookup: (_, prompt) => this.#reply({ method: 'lookup' }, this.found.get(prompt.id)),
      stop: (_, seen) => this.#reply({ method: 'stop', seen }),
      requests: () => this.#reply({ method: 'requests' }, this.requests),
      answer: (_, requestId) => this.#reply({ method: 'answer', requestId }),
    };
  }

  #pageAt({ id }, { key, before, after }) {
    const all = this.rows[id] ?? [];
    const at = all.filter((each) => each.key < key).length;
    const start = Math.max(0, at - before);
    const page = {
      rows: all.slice(start, at + after),
      hasOlder: start > 0,
      hasNewer: at + after < all.length,
    };
    return this.#reply({ method: 'pageAt', id, key }, page);
  }

  /** A token is the index of a copy of the rows. */
  #changes({ id }, { since, limit }) {
    const all = this.rows[id] ?? [];
    const old = this.#copies[since];
    const differing = old && [
      ...all.filter((each) => !old.includes(each)),
      ...old.filter((each) => !all.includes(each)),
    ];
    const changedFrom = old
      ? differing.reduce((low, { key }) => (key < low ? key : low), keyOf(99_999_999))
      : '';
    const changed = all.filter(({ key }) => key >= changedFrom);
    const token = String(this.#copies.push([...all]) - 1);
    const answer = {
      token,
      changedFrom,
      rows: changed.slice(-limit),
      partial: changed.length > limit,
    };
    return this.#reply({ method: 'changes', id, rows: answer.rows.length }, answer);
  }

  #beyondChat() {
    return {
      takesFiles: true,
      replaces: true,
      rename: async ({ id }, title, operationId) => {
        await this.#reply({ method: 'rename', id, title, operationId });
        this.update(id, { title });
      },
      delete: ({ id }, known) => this.#reply({ method: 'delete', id, known }),
      withdraw: (_, prompt) => this.#reply({ method: 'withdraw' }, this.found.delete(prompt.id)),
      upload: (_, file, data, transfer) => {
        transfer.progress(1);
        return this.#reply(
          { method: 'upload', file, data, signal: transfer.signal },
          `ref of ${file.name}`,
        );
      },
      download: (_, { ref }) => this.#reply({ method: 'download' }, new Blob([`bytes of ${ref}`])),
    };
  }

  async #reply(call, value?) {
    this.calls.push(call);
    await this.#gates.get(call.method)?.shift();
    return value;
  }
}
