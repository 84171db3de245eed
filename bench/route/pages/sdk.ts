import { useChat } from '@ai-sdk/react';
import { startProbe, transcript } from './probe.ts';

startProbe({
  Chat: function Chat({ id, messages }) {
    return transcript(useChat({ id, messages }));
  },
  load: async (id) => ({ messages: await (await fetch(`/api/chats/${id}`)).json() }),
  ready() {},
});
