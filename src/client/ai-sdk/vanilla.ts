export { toRows, toUIMessages } from '../../shared/ui-messages/index.ts';
export { Chat, type ChatSnapshot } from './chat.ts';
export type { ChatOptions } from './options.ts';
