import type { SessionSnapshot, SlashCommand } from 'throughline';

/** Projections are the Host's JSON, so an entry of another shape is left out. */
export function commandsOf(projections: SessionSnapshot['projections']): SlashCommand[] {
  const entries: unknown = projections?.commands;
  if (!Array.isArray(entries)) return [];
  return (entries as (SlashCommand | null)[]).filter(
    (entry): entry is SlashCommand =>
      typeof entry?.name === 'string' &&
      [entry.description, entry.hint].every((text) => typeof (text ?? '') === 'string'),
  );
}

/** The commands that `text` may become: the one it spells, then those it starts, then the rest. */
export function completions(commands: readonly SlashCommand[], text: string): SlashCommand[] {
  const typed = /^\/(\S*)$/.exec(text)?.[1]?.toLowerCase();
  if (typed === undefined) return [];
  const rank = ({ name }: SlashCommand): number =>
    name === typed ? 0 : name.toLowerCase().startsWith(typed) ? 1 : 2;
  return commands
    .filter(({ name }) => name.toLowerCase().includes(typed))
    .toSorted((a, b) => rank(a) - rank(b));
}
