export const LIMITS = {
  /** The text of one prompt, in UTF-8. */
  promptBytes: 2 * 1024 * 1024,
  fileBytes: 25 * 1024 * 1024,
  promptFiles: 20,
  /** Prompts in the outbox, over all sessions. */
  pendingPrompts: 2000,
  /** All the strings of one row, in UTF-16 code units. */
  rowChars: 8 * 1024 * 1024,
  sessions: 20_000,
} as const;

export const PAGE_ROWS = 100;
