// What the pages share: a chat's markup, and the calls that time it.
import { createElement, memo } from 'react';
import { createRoot } from 'react-dom/client';

const loadedAt = performance.now();
const main = document.body.appendChild(document.createElement('main'));
// Layout and paint are the same for all, and would only add noise.
main.hidden = true;
const root = createRoot(main);
let shown;
let renders = 0;
let lastOnly = false;

const Message = memo(({ message }) =>
  createElement('p', null, message.parts.map((part) => part.text).join('')),
);

export function transcript(chat) {
  renders++;
  shown = chat;
  const messages = lastOnly ? chat.messages.slice(-1) : chat.messages;
  return messages.map((message) => createElement(Message, { key: message.id, message }));
}

const lastText = () => main.lastChild?.textContent ?? '';

export async function until(isSo, everyMs = 2) {
  while (!isSo()) await new Promise((resolve) => setTimeout(resolve, everyMs));
}

/** How long it is from `action` until the page's last message starts with `text`, in ms. */
async function timeUntil(text, action, start = performance.now()) {
  await action();
  await until(() => lastText().startsWith(text));
  return performance.now() - start;
}

function image(index) {
  const bytes = new Uint8Array(200_000).map(() => 256 * Math.random());
  return new File([bytes], `${index}.png`, { type: 'image/png' });
}

function fileList(count) {
  const transfer = new DataTransfer();
  for (let index = 0; index < count; index++) transfer.items.add(image(index));
  return transfer.files;
}

/** `load` resolves what `Chat` needs for a chat that exists, and `begin` hears of a new id. */
export function startProbe({ Chat, load, begin, ...more }) {
  async function show(id, props?) {
    shown = undefined;
    root.render(createElement(Chat, { key: id, id, ...props }));
    await until(() => shown);
  }
  const open = async (id) => show(id, await load(id));
  const post = (text, files?) => void shown.sendMessage({ text, files });

  window.probe = {
    ...more,
    post,
    open: (id) => timeUntil(`${id} `, () => open(id)),
    visit: (id, prompt) => timeUntil(`Re: ${prompt}`, () => open(id), loadedAt),
    openNew: (id) => show(id),
    openNewAndSend: (id) =>
      timeUntil(`Re: ${id}`, async () => {
        begin?.(id);
        await show(id);
        post(id);
      }),
    send(text, { images = 0, length = 0 } = {}) {
      const [whole, files] = [text.padEnd(length, ' lorem'), fileList(images)];
      return timeUntil(`Re: ${text}`, () => post(whole, files));
    },
    reconnect: (prompt) => timeUntil(`Re: ${prompt}`, () => dispatchEvent(new Event('online'))),
    replyEnded: (everyMs) =>
      until(() => shown.status === 'ready' && lastText().endsWith('End.'), everyMs),
    async loadAll() {
      await until(() => shown.phase === 'live');
      while (shown.hasOlder) {
        await shown.loadOlder({ until: () => false });
        await new Promise((resolve) => setTimeout(resolve, 100));
      }
      return shown.messages.length;
    },
    renderLastOnly: () => (lastOnly = true),
    renders: () => renders,
  };
}
