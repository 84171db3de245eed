import { check, ThroughlineError, toInfo } from '../shared/errors.ts';

const JSON_KINDS = /^(Object|Array|String|Number|Boolean|Null|Undefined)$/;

/**
 * A plain copy of what a caller hands over. A framework's proxy cannot be posted to the worker, and
 * much that can, such as a cycle or a Blob, would fail or vanish only on its way to the Host.
 */
export function jsonCopy<T>(value: T): T {
  try {
    const text = JSON.stringify(value, (key, item: unknown) => {
      const kind = Object.prototype.toString.call(item).slice(8, -1);
      check(JSON_KINDS.test(kind), `${key ? `\`${key}\`` : 'It'} is of type ${kind}.`);
      return item;
    }) as string | undefined;
    return text === undefined ? value : (JSON.parse(text) as T);
  } catch (cause) {
    const message = `Only JSON can be sent. ${toInfo(cause).message}`;
    throw new ThroughlineError('invalid', message, { cause });
  }
}
