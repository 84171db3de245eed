// The AI SDK's UI messages and their stream, to rows and back, for the Host, adapters and `useChat`.

export { Assembler } from './assembler.ts';
export { checkMessage } from './check.ts';
export { beginsMessage, groupByMessage, toUIMessage, toUIMessages } from './messages.ts';
export { extrasOf, keptUIParts, toUIParts } from './parts.ts';
export { requestsOf, withAnswer } from './requests.ts';
export { toPrompt, toRows } from './rows.ts';
export { readChunks } from './stream.ts';
export type { MessageRow, MessageRows, NewRow, UIMessage, UIPart, UIToolPart } from './types.ts';
export type { RowSink, RowWriter } from './writer.ts';
