import { connectionCases } from './cases/connection.ts';
import { historyCases } from './cases/history.ts';
import { identityCases } from './cases/identity.ts';
import { keyCases } from './cases/keys.ts';
import { listCases } from './cases/list.ts';
import { markCases } from './cases/marks.ts';
import { messageCases } from './cases/messages.ts';
import { operationCases } from './cases/operations.ts';
import { promptCases } from './cases/prompts.ts';
import { requestCases } from './cases/requests.ts';
import { searchCases } from './cases/search.ts';
import type { ConformanceCase, ConformanceDriver } from './driver.ts';
import { Trial } from './trial.ts';

const CASES = [
  connectionCases,
  identityCases,
  listCases,
  historyCases,
  keyCases,
  promptCases,
  requestCases,
  operationCases,
  messageCases,
  markCases,
  searchCases,
].flat();

/** The cases that apply to this driver, for any test runner. Listing them touches no Host. */
export function conformance(driver: ConformanceDriver): ConformanceCase[] {
  return CASES.filter(({ applies }) => !applies || applies(driver)).map(({ name, body }) => ({
    name,
    run: () => new Trial(driver).run(body),
  }));
}
