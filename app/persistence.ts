let asked = false;

/**
 * Asks the browser not to clear this site's storage when the disk runs low. Firefox puts the question
 * to the user, so it waits until there is something to lose: a draft, a prompt or a kept session.
 */
export function askToPersist(): void {
  if (asked) return;
  asked = true;
  // Plain HTTP has no `navigator.storage`, and a refusal changes nothing about how the app works.
  navigator.storage?.persist().catch(() => {});
}
