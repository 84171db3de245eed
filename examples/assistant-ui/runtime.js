// The whole bridge: a Throughline session as an assistant-ui external store.
import { useExternalStoreRuntime } from '@assistant-ui/react';
import { useMemo } from 'react';
import { useSession } from 'throughline/react';

export function useThroughlineRuntime(sync, id) {
  const { rows, pending, running } = useSession(sync, id);
  const session = sync.session(id);
  return useExternalStoreRuntime({
    messages: useMemo(() => [...rows, ...pending], [rows, pending]),
    isRunning: running,
    convertMessage,
    onNew: ({ content }) => session.send(content.filter((part) => part.type === 'text')),
    onCancel: () => session.stop(),
  });
}

/** A pending prompt and its later row share `renderKey`, so the message never remounts. */
function convertMessage({ renderKey, role = 'user', parts }) {
  return {
    id: renderKey,
    role: role === 'user' ? 'user' : 'assistant',
    content: parts.map((part, index) => {
      if (part.type === 'reasoning') return part;
      if (part.type !== 'tool') return { type: 'text', text: part.text ?? `[${part.type}]` };
      const toolCallId = `${renderKey}:${index}`;
      return { type: 'tool-call', toolCallId, toolName: part.name, result: part.output };
    }),
  };
}
