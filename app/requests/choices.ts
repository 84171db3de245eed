import type { PendingRequest } from 'throughline';

export type Option = Extract<PendingRequest, { type: 'permission' }>['options'][number];

const breadth = ({ lasting }: Option): number => (lasting === undefined ? 1 : lasting ? 2 : 0);

/** Grants and then refusals, each from the narrowest, so that every agent's buttons stand alike. */
export const inOrder = (options: readonly Option[]): Option[] =>
  options.toSorted((a, b) => Number(b.allows) - Number(a.allows) || breadth(a) - breadth(b));

/** The narrowest grant. One that lasts is never suggested. */
export const suggestedOf = (options: readonly Option[]): Option | undefined =>
  inOrder(options).find(({ allows, lasting }) => allows && !lasting);
