import { expect, test } from '../support/fixtures.ts';
import { button } from './helpers.ts';

test('one notification tells every hidden tab’s news, and a click opens its session', async ({
  host,
  profile,
}) => {
  const id = await host.createSession({ title: 'Notes' });
  await profile.context.grantPermissions(['notifications']);
  const [app, other] = [await profile.open(), await profile.open()];
  await app.shellReady();
  await button(app, 'Notify').click();
  await expect(button(other, 'Notify')).toHaveAttribute('aria-pressed', 'true');
  // A tab tells only of what has changed since it had the list.
  for (const { page } of [app, other]) {
    await expect(page.getByRole('navigation')).toHaveAttribute('data-phase', 'live');
  }
  const [worker] = profile.context.serviceWorkers();
  // With the lock, the service worker has dealt with all that it has heard.
  const shown = () =>
    worker.evaluate(() =>
      navigator.locks.request('throughline-app:notify@/', async () =>
        (await self.registration.getNotifications()).map(({ title, body }) => `${title}: ${body}`),
      ),
    );
  await worker.evaluate(() => {
    self.heard = 0;
    self.addEventListener('message', () => self.heard++);
  });

  await host.send(id, '/stream 20 20');
  await expect.poll(() => worker.evaluate('heard')).toBe(2);
  expect(await shown()).toEqual([]);

  // Playwright keeps every page visible. Safari lets no notification replace another of its tag.
  await worker.evaluate(() => {
    Object.defineProperty(WindowClient.prototype, 'visibilityState', { value: 'hidden' });
    WindowClient.prototype.focus = async () => {};
    const show = self.registration.showNotification.bind(self.registration);
    self.registration.showNotification = (title, options) => show(title, { ...options, tag: '' });
  });
  // One tab is slow to learn what shows, and must not judge that by the list that it had before.
  await other.page.evaluate(() => {
    const get = Reflect.get(ServiceWorkerRegistration.prototype, 'getNotifications');
    const late = new Promise((resolve) => (window.answer = resolve));
    window.asked = [];
    ServiceWorkerRegistration.prototype.getNotifications = function () {
      window.asked.push(late.then(() => get.call(this)));
      return window.asked.at(-1);
    };
  });
  await host.send(id, '/permission');
  await expect.poll(() => worker.evaluate('heard')).toBe(4);
  await expect
    .configure({ soft: true })
    .poll(shown)
    .toEqual(['Notes: The agent waits for your answer.']);
  await other.page.evaluate(() => (window.answer(), Promise.all(window.asked).then(() => {})));
  expect(await shown()).toEqual(['Notes: The agent waits for your answer.']);
  await app.select(id);
  await expect.configure({ soft: true }).poll(shown).toEqual([]);

  await host.holdTurns();
  await app.send('Next');
  await button(app, 'Allow').click();
  await expect(app.row('Allowed')).toBeVisible();
  // The end of this turn is read, so the news that follows is of the next.
  await app.idle();
  await expect(other.listRow(await host.createSession())).toBeVisible();
  await expect(other.listRow(id)).toHaveAttribute('data-unread', 'false');
  await expect.poll(shown).toEqual([]);
  await app.page.getByRole('link', { name: 'Throughline' }).click();
  await host.releaseTurns();
  await expect.poll(shown).toEqual(['Notes: The agent has finished.']);

  await app.page.close();
  await worker.evaluate(async () => {
    const [notification] = await self.registration.getNotifications();
    self.dispatchEvent(new NotificationEvent('notificationclick', { notification }));
  });
  await expect(other.log).toHaveAttribute('data-session-id', id);
  await expect.poll(shown).toEqual([]);
});
