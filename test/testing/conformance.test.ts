import { conformance } from 'throughline/testing';
import { describe, test } from 'vitest';
import { memoryDriver } from './memory-driver.ts';
import { operationsDriver } from './operations-driver.ts';
import { fullDriver } from './optional-parts.ts';

describe('the in-memory Host conforms', () => {
  for (const { name, run } of conformance(memoryDriver())) test(name, run);
});

describe('with the optional parts of the contract', () => {
  const plain = conformance(memoryDriver()).map(({ name }) => name);
  const cases = [fullDriver(), operationsDriver()].flatMap(conformance);
  for (const { name, run } of cases) if (!plain.includes(name)) test(name, run);
});
