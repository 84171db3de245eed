import { expect } from '@playwright/test';

/** One tab of the app. */
export class App {
  constructor(page) {
    this.page = page;
    this.prompt = page.getByRole('textbox', { name: 'Prompt' });
    this.log = page.getByRole('log');
    this.status = page.getByRole('status');
    this.pending = this.log.locator('[data-pending]');
    this.request = page.locator('[data-request]');
  }

  /** Opens a tab on the list, or on a session. It does not wait for a connection. */
  static async open(context, origin, sessionId?) {
    const page = await context.newPage();
    await page.goto(origin + (sessionId ? `/?s=${encodeURIComponent(sessionId)}` : '/'));
    return new App(page);
  }

  listRow(sessionId) {
    return this.page
      .getByRole('navigation', { name: 'Sessions' })
      .locator(`a[data-session-id=${JSON.stringify(sessionId)}]`);
  }

  /** The rows on screen whose whole text is `text`, or matches it. */
  row(text) {
    return this.log.locator('[data-row-id]').filter({
      has: this.page.locator('[data-text]').getByText(text, { exact: true }),
    });
  }

  connection(state) {
    return expect(this.status).toHaveAttribute('data-connection', state);
  }

  online() {
    return this.connection('online');
  }

  offline() {
    return this.connection('offline');
  }

  phase(phase) {
    return expect(this.log).toHaveAttribute('data-phase', phase);
  }

  /** Waits until the service worker can serve the app offline. */
  shellReady() {
    return expect(this.page.locator('html')).toHaveAttribute('data-shell', 'ready');
  }

  async idle() {
    await expect(this.log).toHaveAttribute('data-running', 'false');
    await expect(this.log.locator('[data-streaming=true]')).toHaveCount(0);
  }

  /** Creates a session, opens it, and resolves its id. */
  async newSession() {
    await this.online();
    const before = this.page.url();
    await this.page.getByRole('button', { name: 'New session' }).click();
    await this.page.waitForURL((url) => url.href !== before && url.searchParams.has('s'));
    const id = new URL(this.page.url()).searchParams.get('s');
    await expect(this.log).toHaveAttribute('data-session-id', id);
    await this.phase('live');
    return id;
  }

  /** Goes to a session by its list row, with no reload. */
  async select(sessionId) {
    await this.page.bringToFront();
    const back = this.page.getByRole('link', { name: 'Back to sessions' });
    if (await back.isVisible()) await back.click();
    await this.listRow(sessionId).click();
    await expect(this.log).toHaveAttribute('data-session-id', sessionId);
  }

  /** Types a prompt, and waits until the outbox has it. */
  async send(text) {
    await this.prompt.fill(text);
    await this.prompt.press('Enter');
    await expect(this.prompt).toHaveValue('');
  }

  /** Sends a prompt, and waits for the end of its turn. */
  async turn(text, reply = `You said: ${text}`) {
    await this.send(text);
    await expect(this.row(reply)).toBeVisible();
    await this.idle();
  }

  /** From now on, notes each text that the agent's last row shows. `streamed` resolves them. */
  recordStreaming() {
    return this.log.evaluate((log) => {
      window.streamed = new Set();
      new MutationObserver(() => {
        const parts = log.querySelectorAll('[data-role=agent] [data-text]');
        if (parts.length > 0) window.streamed.add([...parts].at(-1).textContent);
      }).observe(log, { subtree: true, childList: true, characterData: true });
    });
  }

  streamed() {
    return this.page.evaluate(() => [...window.streamed]);
  }

  /** Scrolls up until the start of history is loaded. */
  async scrollToStart() {
    // A tab in the background draws one frame a second.
    await this.page.bringToFront();
    await expect(async () => {
      await this.log.evaluate((log) => log.scrollTo({ top: 0, behavior: 'instant' }));
      const more = this.log.getByRole('button', { name: 'Load older messages' });
      if (await more.isVisible()) await more.click({ timeout: 1000 });
      expect(await this.log.getAttribute('data-has-older')).toBe('false');
    }).toPass({ intervals: [100], timeout: 60_000 });
  }

  /**
   * Every item from the start of history on, as `{ id, role, text, sender, pending }`. The
   * transcript is virtual, so this scrolls through it. It leaves the tab at the bottom.
   */
  async items() {
    await this.scrollToStart();
    let items;
    // A walk is repeated if rows arrived under it. A row shown twice never adds up.
    await expect(async () => {
      const walk = await this.log.evaluate(walkDown);
      items = walk.items;
      expect(walk.hasNewer).toBe(false);
      expect(items.filter(({ pending }) => !pending)).toHaveLength(walk.rowCount);
    }).toPass({ intervals: [100], timeout: 45_000 });
    return items;
  }

  /** The whole transcript, in the form of a real Host's `transcript`. */
  async transcript() {
    return messagesOf(await this.items());
  }

  /** Waits until the whole transcript equals what the Host itself reports, and resolves it. */
  async equalsHost(host, sessionId) {
    let shown;
    await expect(async () => {
      shown = await this.transcript();
      expect(shown).toEqual(messagesOf(await host.transcript(sessionId)));
    }).toPass({ intervals: [250], timeout: 90_000 });
    return shown;
  }
}

export function messagesOf(items) {
  return items
    .filter(({ role, text, pending }) => !pending && text && ['user', 'agent'].includes(role))
    .map(({ role, text }) => ({ role, text: text.trim() }));
}

/** The reply to `/stream <count> <ms>`. */
export function words(count) {
  return Array.from({ length: count }, (_, index) => `word${index + 1}`).join(' ');
}

/** Runs in the page. */
async function walkDown(log) {
  const items = new Map();
  log.scrollTo({ top: 0, behavior: 'instant' });
  for (let atEnd = false; !atEnd;) {
    // One frame to mount what was scrolled to, one to measure it, and one to place it.
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
    for (const element of log.querySelectorAll('[data-row-id], [data-pending], [data-row-ids]')) {
      const { rowId, rowIds, promptId, role, pending } = element.dataset;
      if (rowIds) {
        for (const id of JSON.parse(rowIds)) items.set(id, { id, role: 'agent', text: '' });
        continue;
      }
      const id = rowId ?? `pending ${promptId}`;
      const text = [...element.querySelectorAll('[data-text]')].map((part) => part.textContent);
      const sender = element.querySelector('[data-sender]')?.dataset.sender;
      items.set(id, { id, role, text: text.join(''), sender, pending });
    }
    atEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 1;
    log.scrollBy({ top: log.clientHeight, behavior: 'instant' });
  }
  const { rowCount, hasNewer } = log.dataset;
  return { items: [...items.values()], rowCount: Number(rowCount), hasNewer: hasNewer === 'true' };
}
