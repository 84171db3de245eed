import { lastMessageOnly } from '../../../test/route/last-message.ts';

/** The same options go to the SDK's transport and to `chatRoute`. */
export function requestsFor(kind) {
  const prepareSendMessagesRequest = (request) =>
    lastMessageOnly({ ...request, body: { ...request.body, about: request.requestMetadata } });
  return {
    api: '/api/chat',
    headers: { 'x-app': 'parity' },
    body: { app: 1 },
    ...(kind === 'last' && { prepareSendMessagesRequest }),
  };
}
