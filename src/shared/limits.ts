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
  /** An id that the caller gives to a session or a prompt. */
  idChars: 200,
  queryChars: 1000,
  hits: 1000,
} as const;

export const PAGE_ROWS = 100;

/** How long a stored read may hold up asking the Host. It can be stuck behind a frozen worker. */
export const DISK_PATIENCE_MS = 500;

/** How long a session that a tab has left stays ready, so that going back to it costs nothing. */
export const LINGER_MS = 5000;

/** Without Web Locks only silence shows a tab's death, and a hidden tab pings once a minute. */
export const SILENCE_LIMIT_MS = 150_000;
