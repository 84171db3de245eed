import * as ai6 from 'ai-6';
import * as test6 from 'ai-6/test';

/** The versions of the AI SDK that this Node can run. `test:hosts` runs the tests on a newer one. */
export const SDKS = [{ version: 6, ai: ai6, MockModel: test6.MockLanguageModelV3 }];

if (Number.parseInt(process.versions.node) >= 22) {
  const [ai, { MockLanguageModelV4 }] = await Promise.all([import('ai'), import('ai/test')]);
  SDKS.push({ version: 7, ai, MockModel: MockLanguageModelV4 });
}
