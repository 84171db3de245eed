import type { SessionSnapshot, Setting } from 'throughline';

const isOption = (option: Setting['options'][number] | null): boolean =>
  typeof option?.value === 'string' && typeof option.name === 'string';

/** Projections are the Host's JSON, so an entry of another shape is left out. */
export function settingsOf(projections: SessionSnapshot['projections']): Setting[] {
  const entries: unknown = projections?.settings;
  if (!Array.isArray(entries)) return [];
  return (entries as (Setting | null)[]).filter(
    (entry): entry is Setting =>
      [entry?.id, entry?.name, entry?.value].every((text) => typeof text === 'string') &&
      Array.isArray(entry?.options) &&
      entry.options.every(isOption),
  );
}

export const chosenOption = ({ options, value }: Setting): Setting['options'][number] =>
  options.find((option) => option.value === value) ?? { value, name: value };
