import { conformance } from 'throughline/testing';
import { describe, test } from 'vitest';
import { memoryDriver } from './memory-driver.ts';

describe('the in-memory Host conforms', () => {
  for (const { name, run } of conformance(memoryDriver())) test(name, run);
});
