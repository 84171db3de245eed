import { expect } from '@playwright/test';

export const eventually = (read, message?) => expect.poll(read, { message, intervals: [20, 50] });

/** `Row 1` to `Row <count>`, as the Host's `seed` writes them. */
export const seeded = (count) => Array.from({ length: count }, (_, index) => `Row ${index + 1}`);

/** One tab of the test page. Of `page` it needs only `evaluate`, so any browser's driver will do. */
export class Tab {
  constructor(page) {
    this.page = page;
  }

  run(fn, arg?) {
    return this.page.evaluate(fn, arg);
  }

  status(expected) {
    return eventually(() => this.run(() => sync.status.getSnapshot())).toMatchObject(expected);
  }

  online() {
    return this.status({ tab: 'attached', connection: 'online' });
  }

  offline() {
    return this.status({ tab: 'attached', connection: 'offline' });
  }

  /** The open session's snapshot, with the text of each row and of each pending prompt. */
  snapshot() {
    return this.run(() => {
      const { rows, pending, ...rest } = session.getSnapshot();
      const prompts = pending.map((prompt) => ({ ...prompt, parts: 0, text: textOf(prompt) }));
      return { ...rest, texts: rows.map(textOf), pending: prompts };
    });
  }

  shows(expected) {
    return eventually(() => this.snapshot()).toMatchObject(expected);
  }

  showsRow(text) {
    return this.shows({ texts: expect.arrayContaining([text]) });
  }

  async show(id) {
    await this.run((sessionId) => show(sessionId), id);
    await this.shows({ phase: 'live' });
  }

  leave() {
    return this.run(() => leave());
  }

  send(text) {
    return this.run((prompt) => session.send(prompt), text);
  }

  /** Sends a prompt, and waits for the end of its turn. */
  async turn(text) {
    await this.send(text);
    await this.shows({ texts: expect.arrayContaining([`You said: ${text}`]), running: false });
  }

  /** Starts a turn that streams until it is stopped, and waits for its first words. */
  async streamEndlessly() {
    await this.send('/stream 100000 10');
    await this.shows({
      running: true,
      texts: [expect.anything(), expect.stringContaining('word5')],
    });
  }

  report() {
    return this.run(() => sync.inspect());
  }

  async workerId() {
    return (await this.report()).worker.id;
  }

  /** Waits until a session's stored ranges have these numbers of rows. */
  stores(id, counts) {
    const ranges = async () => (await this.report()).stored.find((each) => each.id === id)?.ranges;
    return eventually(async () => (await ranges())?.map(({ rows }) => rows)).toEqual(counts);
  }

  pageToStart() {
    return this.run(() => outcome(session.loadOlder({ until: () => false, maxPages: 1000 })));
  }

  /** Pages up to the start, and waits until the session is idle and equals the Host's, row by row. */
  async equalsHost(host) {
    await expect(async () => {
      await this.pageToStart();
      const { id, phase, running, pending, rows } = await this.run(() => session.getSnapshot());
      expect({ phase, running, pending }).toEqual({ phase: 'live', running: false, pending: [] });
      expect(rows.map(contentOf)).toEqual((await host.rows(id)).map(contentOf));
    }).toPass({ intervals: [20, 100], timeout: 60_000 });
  }
}

function contentOf({ id, role, parts, streaming = false }) {
  return { id, role, parts, streaming };
}
