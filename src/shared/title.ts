import type { JsonObject } from './model.ts';

/** Some Hosts keep a session's title as a projection, which is then newer than its summary's. */
export function titleOf(
  summary: { readonly title?: string },
  projections: JsonObject | undefined,
): string | undefined {
  const title = projections?.title;
  return typeof title === 'string' ? title : summary.title;
}
