// Previews from the arguments of a tool call, for Hosts that pass on nothing better.

import * as v from 'valibot';
import type { Preview } from '../model.ts';

const text = v.optional(v.string());
const Command = v.object({ command: v.string(), cwd: text, workdir: text });
const Edit = v.object({
  file_path: v.string(),
  old_string: v.string(),
  new_string: v.string(),
  replace_all: v.optional(v.boolean()),
});
const Write = v.object({ file_path: v.string(), content: v.string() });
const Plan = v.object({ plan: v.string() });

export function commandPreview(input: unknown): Preview[] {
  if (!v.is(Command, input)) return [];
  const cwd = input.cwd ?? input.workdir;
  return [{ type: 'command', command: input.command, ...(cwd && { cwd }) }];
}

/** None for arguments of an unknown shape, which are then shown as they are. */
export function contentPreviews(input: unknown): Preview[] {
  if (v.is(Edit, input)) {
    const { file_path: path, old_string: oldText, new_string: newText } = input;
    const diff: Preview = { type: 'diff', path, oldText, newText };
    return input.replace_all ? [diff, note('Every occurrence in the file is replaced.')] : [diff];
  }
  if (v.is(Write, input)) {
    const diff: Preview = { type: 'diff', path: input.file_path, newText: input.content };
    return [diff, note('If the file exists, this replaces all of it.')];
  }
  return v.is(Plan, input) ? [note(input.plan)] : [];
}

export function note(words: string): Preview {
  return { type: 'text', text: words };
}
