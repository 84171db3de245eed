import { connect } from 'throughline';

const [status, log, form, input] = document.querySelectorAll('[role], form, input');

const sync = connect({
  account: 'example',
  worker: ({ name }) =>
    new SharedWorker(new URL('./sync.worker.js', import.meta.url), { type: 'module', name }),
  fallback: () => new Worker(new URL('./sync.worker.js', import.meta.url), { type: 'module' }),
});
sync.status.subscribe(() => (status.textContent = sync.status.getSnapshot().connection));

// The id is in the URL, so a second tab on that URL shows the same session.
location.hash ||= await sync.create();
const session = sync.session(location.hash.slice(1));

function line(label, parts) {
  const element = document.createElement('p');
  element.textContent = `${label}: ${parts.map((part) => part.text ?? `[${part.type}]`).join('')}`;
  return element;
}

session.subscribe(() => {
  const { rows, pending } = session.getSnapshot();
  log.replaceChildren(
    ...rows.map((row) => line(row.role, row.parts)),
    ...pending.map((prompt) => line(prompt.state, prompt.parts)),
  );
});

form.addEventListener('submit', (event) => {
  event.preventDefault();
  const text = input.value;
  input.value = '';
  session.send(text).catch((error) => {
    input.value = text + input.value;
    alert(error.message);
  });
});
