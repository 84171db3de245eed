// How replies affect the frames of the built app, behind a real embedded Host. A frame's time is
// from one animation frame to the next, so it is never less than the display's 16.7 ms.
import { fileURLToPath } from 'node:url';
import { start } from '../../test/hosts/embedded/index.ts';
import { bundled } from '../../test/support/bundled.ts';
import { median, quantile } from '../rig/rounds.ts';
import { atMost } from '../targets.ts';
import { NESTED, prose, STREAMED } from './replies.ts';

/** Runs in the page: `watch()` records frames until the agent's row is there and all is drawn. */
const WATCH = `window.watch = async () => {
  const frame = () => new Promise(requestAnimationFrame).then(() => performance.now());
  const log = document.querySelector('.log');
  let changedAt;
  const changes = new MutationObserver(() => (changedAt = performance.now()));
  changes.observe(log, { subtree: true, childList: true, characterData: true, attributes: true });
  const frames = [];
  const isOver = (now) =>
    changedAt < now - 300 && log.dataset.running === 'false' && log.querySelector('.markdown');
  for (let last = await frame(), now; !isOver(last); last = now) {
    now = await frame();
    frames.push({ ms: now - last, changed: changedAt > last, at: now });
  }
  changes.disconnect();
  return frames;
}`;

const replyOf = (text) => ({ role: 'agent', parts: [{ type: 'text', text }] });

async function withApp(rig, use) {
  await import('../../scripts/build.js');
  const agent = await bundled(fileURLToPath(new URL('agent.ts', import.meta.url)));
  const host = await start({ agent: { argv: [process.execPath, agent] } });
  const tab = await rig.browser.newTab();
  const size = { width: 1280, height: 800, deviceScaleFactor: 1, mobile: false };
  await tab.send('Emulation.setDeviceMetricsOverride', size);

  /** The frames of a new session, from just before `act(id)`. */
  async function framesOf(act) {
    const id = await host.createSession();
    await tab.evaluate(`(async () => {
      history.pushState(null, '', '?s=${id}');
      dispatchEvent(new PopStateEvent('popstate'));
      const opened = '[data-session-id="${id}"][data-phase=live]';
      while (!document.querySelector(opened)) await new Promise(requestAnimationFrame);
      ${WATCH};
      window.watched = watch();
    })()`);
    await act(id);
    return tab.evaluate('watched');
  }

  try {
    await tab.goto(host.url);
    // So that no measure pays for installing the app, or for loading the highlighter and KaTeX.
    await tab.evaluate('navigator.serviceWorker.ready.then(() => true)');
    await framesOf((id) => host.addRow(id, replyOf(`$x$ ${STREAMED.mixed(5000)}`)));
    return await use(host, framesOf);
  } finally {
    await tab.close();
    await host.stop();
  }
}

const line = (label, figure, ...targets) => ({
  label,
  unit: 'ms',
  ofApp: true,
  figures: { throughline: figure },
  ...(targets.length > 0 && { targets }),
});

/** The frames that draw a new piece: all of a 2 KB reply, and the last 10 KB of a 200 KB one. */
export const frames = (rig, { quick }) =>
  withApp(rig, async (host, framesOf) => {
    async function p95(shape, from, to, rounds) {
      const times = [];
      for (let round = 0; round < rounds; round++) {
        const all = await framesOf((id) => host.send(id, JSON.stringify([shape, from, to])));
        const drawing = all.filter(({ changed }) => changed);
        // What came at once is drawn before the longest quiet.
        const quiets = drawing.map(({ at }, index) => at - (drawing[index - 1]?.at ?? at));
        const first = from > 0 ? quiets.lastIndexOf(quiets.findLast((ms) => ms > 500)) : 0;
        if (first < 0) throw new Error(`The start of the ${shape} reply was not drawn in time.`);
        times.push(...drawing.slice(first).map(({ ms }) => ms));
      }
      return quantile(times, 0.95);
    }

    const short = await p95('mixed', 0, 2000, quick ? 3 : 10);
    const lines = [line('Frames at p95 during a 2 KB reply', short)];
    for (const shape of Object.keys(STREAMED)) {
      const long = await p95(shape, 190_000, 200_000, quick ? 1 : 3);
      lines.push(line(`…at the end of 200 KB: ${shape}`, long, atMost(2, '2 KB', long, short)));
    }
    return lines;
  });

/** The longest frame while a reply that came whole is drawn. */
export const nesting = (rig, { quick }) =>
  withApp(rig, async (host, framesOf) => {
    async function longest(text) {
      const times = [];
      for (let round = 0; round < (quick ? 1 : 3); round++) {
        const all = await framesOf((id) => host.addRow(id, replyOf(text)));
        times.push(Math.max(...all.map(({ ms }) => ms)));
      }
      return median(times);
    }

    const CHARS = 200_000;
    const plain = await longest(prose(CHARS));
    const nested = [];
    for (const [shape, make] of Object.entries(NESTED))
      nested.push([shape, await longest(make(CHARS))]);
    const [shape, worst] = nested.reduce((a, b) => (b[1] > a[1] ? b : a));
    return [
      line('Longest frame for 200 KB of prose', plain),
      line(`…of the worst of ten dense kinds: ${shape}`, worst, atMost(5, 'prose', worst, plain)),
    ];
  });
