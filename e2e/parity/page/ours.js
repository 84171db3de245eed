import { connect } from 'throughline';
import { useChat } from 'throughline/ai-sdk';

const sync = connect({
  account: 'me',
  params: { kind: document.title },
  worker: ({ name }) => new SharedWorker('/worker.js', { type: 'module', name }),
});

export const useTheChat = (id, options) => useChat(sync, id, options);
