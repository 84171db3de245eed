import { canonical } from '../../shared/canonical.ts';
import { hasCode, type ErrorCode } from '../../shared/errors.ts';

export function assert(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Error(message);
}

export function assertEqual(actual: unknown, expected: unknown, message: string): void {
  const [got, wanted] = [canonical(actual), canonical(expected)];
  assert(got === wanted, `${message}\n  expected: ${wanted}\n  received: ${got}`);
}

export async function assertFails(call: Promise<unknown>, code: ErrorCode, what: string) {
  const outcome = await call.then(
    () => 'it succeeded',
    (error: unknown) => (hasCode(error, code) ? undefined : `it threw ${String(error)}`),
  );
  assert(!outcome, `${what} must throw a ThroughlineError with the code "${code}", but ${outcome}`);
}

export function isJson(value: unknown): boolean {
  if (Array.isArray(value)) return value.every(isJson);
  if (isRecord(value)) return Object.values(value).every((v) => v === undefined || isJson(v));
  return value === null || ['string', 'boolean'].includes(typeof value) || Number.isFinite(value);
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value?.constructor?.name === 'Object';
}
