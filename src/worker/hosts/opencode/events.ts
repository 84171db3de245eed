import * as v from 'valibot';
import type { Part, PendingRequest } from '../../../shared/model.ts';
import type { Drafts } from './drafts.ts';
import { type OpenCodeMessage, readInfo } from './messages.ts';
import { FINISHED, type Piece, readPiece } from './parts.ts';
import { Asked, readPermission, readQuestion } from './requests.ts';
import { retryNotice } from './retries.ts';
import type { HostEvent } from './stream.ts';
import { OpenCodeSession } from './summaries.ts';

export type TranscriptChange =
  | { readonly type: 'info'; readonly info: OpenCodeMessage }
  | {
      readonly type: 'piece';
      readonly messageId: string;
      readonly piece: Piece;
      readonly removed?: true;
    }
  | { readonly type: 'remove'; readonly messageId: string }
  | { readonly type: 'error'; readonly error: unknown };

export type SessionChange =
  | TranscriptChange
  | { readonly type: 'created' | 'updated'; readonly session: OpenCodeSession }
  | { readonly type: 'deleted' }
  | { readonly type: 'running'; readonly running: boolean; readonly retry?: Part }
  | { readonly type: 'asked'; readonly request: PendingRequest }
  | { readonly type: 'answered'; readonly requestId: string };

const id = v.string();
const PartRef = v.object({ messageID: id, partID: id });
const Delta = v.object({ messageID: id, partID: id, field: v.string(), delta: v.string() });

/** What an event changes in its session, if anything. Throws if it cannot be read. */
export function readChange(
  { type, properties }: HostEvent,
  drafts: Drafts,
): SessionChange | undefined {
  switch (type) {
    case 'session.created':
      return { type: 'created', session: v.parse(OpenCodeSession, properties.info) };
    case 'session.updated':
      return { type: 'updated', session: v.parse(OpenCodeSession, properties.info) };
    case 'session.deleted':
      return { type: 'deleted' };
    case 'session.status': {
      const status = v.parse(v.object({ type: v.string() }), properties.status);
      return {
        type: 'running',
        running: status.type !== 'idle',
        retry: retryNotice(properties.status),
      };
    }
    case 'session.error':
      return { type: 'error', error: properties.error };
    case 'message.updated': {
      const info = readInfo(properties.info);
      if (!info?.time) throw new TypeError('A message needs an id and a time.');
      return { type: 'info', info };
    }
    case 'message.removed':
      return { type: 'remove', messageId: v.parse(id, properties.messageID) };
    case 'message.part.updated': {
      const part = v.parse(v.object({ id, messageID: id }), properties.part);
      const piece = readPiece(properties.part, part.id);
      drafts.update(piece);
      return { type: 'piece', messageId: part.messageID, piece };
    }
    case 'message.part.delta': {
      const { messageID, partID, field, delta } = v.parse(Delta, properties);
      const piece = field === 'text' ? drafts.append(partID, delta) : undefined;
      return piece && { type: 'piece', messageId: messageID, piece };
    }
    case 'message.part.removed': {
      const { messageID, partID } = v.parse(PartRef, properties);
      return {
        type: 'piece',
        messageId: messageID,
        piece: { id: partID, stage: FINISHED },
        removed: true,
      };
    }
    case 'permission.asked':
      return { type: 'asked', request: readPermission(v.parse(Asked, properties)) };
    case 'question.asked':
      return { type: 'asked', request: readQuestion(v.parse(Asked, properties)) };
    case 'permission.replied':
    case 'question.replied':
    case 'question.rejected':
      return { type: 'answered', requestId: v.parse(id, properties.requestID) };
    default:
      return undefined;
  }
}
