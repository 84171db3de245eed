/** A short hash, used in place of an account's name in records that remain after it signs out. */
export function digest(text: string): string {
  const hash = Array.from(text).reduce(
    (sum, char) => Math.imul(sum ^ char.codePointAt(0)!, 0x01000193),
    0x811c9dc5,
  );
  return (hash >>> 0).toString(36);
}
