export { conformance } from './conformance/suite.ts';
export type { ConformanceCase, ConformanceDriver } from './conformance/driver.ts';
export { memoryHost } from './memory/host.ts';
export type { MemoryAgent, MemoryHost, MemoryHostOptions } from './memory/api.ts';
