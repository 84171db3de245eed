import type { Open } from './model.ts';

export type ErrorCode = Open<
  /** There is no connection, or it ended before the reply. */
  | 'offline'
  | 'timeout'
  | 'needs-auth'
  /** The Host refused, and did nothing. */
  | 'rejected'
  /** The Host did not take a prompt on this route now. It may on another, or later. */
  | 'busy'
  /** The Host confirmed that the session is deleted, or unknown. */
  | 'gone'
  | 'bad-cursor'
  /** The request was answered or withdrawn already, or the prompt has left the outbox. */
  | 'not-pending'
  /** The server is not a Host of the adapter's kind, or of a version that it speaks. */
  | 'incompatible-host'
  /** The Host failed, or answered nonsense. What it did is unknown. */
  | 'host-error'
  | 'unsupported'
  | 'invalid'
  | 'limit'
  | 'storage'
  | 'unsent-prompts'
  | 'aborted'
  /** The worker ended in mid-call, or cannot be started. */
  | 'worker-lost'
  | 'outdated'
  | 'signed-out'
  | 'closed'
  | 'internal'
>;

/** An error as plain data: cloning and storing would lose an Error's class and code. */
export interface ErrorInfo {
  readonly code: ErrorCode;
  readonly message: string;
}

export class ThroughlineError extends Error {
  override readonly name = 'ThroughlineError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function takenOver(): ThroughlineError {
  return new ThroughlineError('worker-lost', 'Another worker has taken over.');
}

export function signedOut(): ThroughlineError {
  return new ThroughlineError('signed-out', 'This account has signed out.');
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): boolean {
  return error instanceof ThroughlineError && codes.includes(error.code);
}

export function toInfo(error: unknown, fallback: ErrorCode = 'internal'): ErrorInfo {
  return {
    code: error instanceof ThroughlineError ? error.code : fallback,
    message: error instanceof Error ? error.message : String(error),
  };
}

export function fromInfo({ code, message }: ErrorInfo): ThroughlineError {
  return new ThroughlineError(code, message);
}

/** Refuses what a caller has got wrong. */
export function check(sound: boolean, message: string): void {
  if (!sound) throw new ThroughlineError('invalid', message);
}
