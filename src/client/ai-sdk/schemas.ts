import { ThroughlineError } from '../../shared/errors.ts';

interface Standard {
  readonly '~standard': {
    validate(value: unknown): Awaitable<{ issues?: readonly { message: string }[] }>;
  };
}

interface OfTheSdk {
  validate?(value: unknown): Awaitable<{ success: boolean; error?: Error }>;
}

type Awaitable<T> = T | PromiseLike<T>;

/** Takes what the SDK does: a Standard Schema such as Zod's, or its own kind, which may be lazy. */
export async function validate(schema: unknown, value: unknown, what: string): Promise<void> {
  if (schema === undefined || schema === null) return;
  const fault = await faultOf(schema as Standard | OfTheSdk, value);
  if (fault === undefined) return;
  throw new ThroughlineError('invalid', `${what} does not fit its schema: ${fault}`);
}

async function faultOf(
  schema: Standard | OfTheSdk | (() => OfTheSdk),
  value: unknown,
): Promise<string | undefined> {
  if ('~standard' in schema) {
    const { issues } = await schema['~standard'].validate(value);
    return issues?.map(({ message }) => message).join('; ');
  }
  const result = await (typeof schema === 'function' ? schema() : schema).validate?.(value);
  return result?.success === false ? (result.error?.message ?? '') : undefined;
}
