import { useChat } from '@ai-sdk/react';
import { DefaultChatTransport } from 'ai';
import { requestsFor } from './requests.js';

const transport = new DefaultChatTransport(requestsFor(document.title));

export const useTheChat = (id, options) => useChat({ id, transport, ...options });
