/** On a phone, focus in a field would put the keyboard over the transcript. */
export const hasKeyboard = !matchMedia('(pointer: coarse)').matches;

const COMPOSER = '.composer textarea';
/** Where the focus goes when there is nothing nearer. The first that is in sight takes it. */
const RESORTS = [...(hasKeyboard ? [COMPOSER] : []), '.log', '.sessions [tabindex="0"]', '.brand'];

/**
 * From a typed letter until the user ends that text or turns elsewhere. Meanwhile nothing moves the
 * focus, even if the field has gone: the rest of a token would otherwise be sent as a prompt.
 */
let typing = false;
addEventListener('input', (event) => (typing = event instanceof InputEvent), true);
addEventListener('keydown', ({ key }) => (typing &&= key !== 'Enter' && key !== 'Escape'), true);
for (const type of ['pointerdown', 'focusin', 'popstate']) {
  addEventListener(type, () => (typing = false), true);
}

export function focusComposer(): void {
  if (hasKeyboard) focusFirst([document.querySelector(COMPOSER)]);
}

/** Gives the focus to the main thing on the screen. */
export function focusMain(): void {
  focusFirst(RESORTS.map((selector) => document.querySelector(selector)));
}

export function focusFirst(candidates: (HTMLElement | null | undefined)[]): boolean {
  if (typing) return false;
  return candidates.some((candidate) => {
    candidate?.focus({ preventScroll: true });
    return candidate === document.activeElement;
  });
}

/**
 * When the focused control leaves the page, as one in a row that scrolls out of a virtual list does,
 * the browser drops the focus on the body and keys stop working. This hands it to the nearest
 * focusable thing that was around the control.
 */
export function keepFocus(): void {
  let focused: HTMLElement | undefined;
  let around: HTMLElement | null | undefined;

  function note({ target }: FocusEvent): void {
    focused = target as HTMLElement;
    around = focused.parentElement?.closest<HTMLElement>('[tabindex], dialog');
  }
  document.addEventListener('focusin', note);
  // A click on nothing is the user's own way to drop the focus.
  document.addEventListener('pointerup', () => {
    if (document.activeElement === document.body) focused = undefined;
  });

  const removals = new MutationObserver(() => {
    if (!focused || focused.isConnected || document.activeElement !== document.body) return;
    focused = undefined;
    if (!focusFirst([around])) focusMain();
  });
  removals.observe(document.body, { childList: true, subtree: true });
}
