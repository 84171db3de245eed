import { type ComponentProps, type KeyboardEvent, useLayoutEffect, useRef } from 'react';
import { hasKeyboard } from './focus.ts';

interface Props extends Omit<ComponentProps<'textarea'>, 'value' | 'ref'> {
  value: string;
  onEnter: () => void;
}

/** The key code of a key that an input method has taken. */
const IME_KEY = 229;

/**
 * A text area that grows with its text. Enter submits, and Shift+Enter breaks the line. A touch screen
 * has no Shift+Enter, so there Enter breaks the line. Ctrl+Enter and ⌘Enter submit everywhere.
 */
export function PromptField({ value, onEnter, onKeyDown, ...rest }: Props) {
  const field = useRef<HTMLTextAreaElement>(null);

  useLayoutEffect(() => {
    const end = field.current?.value.length ?? 0;
    field.current?.setSelectionRange(end, end);
  }, []);
  useLayoutEffect(() => {
    const element = field.current;
    if (!element || CSS.supports('field-sizing', 'content')) return;
    element.style.height = 'auto';
    element.style.height = `${element.scrollHeight}px`;
  }, [value]);

  function press(event: KeyboardEvent<HTMLTextAreaElement>): void {
    // Safari ends the composition before it reports the Enter that confirmed it.
    if (event.nativeEvent.isComposing || event.keyCode === IME_KEY) return;
    onKeyDown?.(event);
    if (event.defaultPrevented || event.key !== 'Enter' || event.shiftKey) return;
    if (!hasKeyboard && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    // A held key may have begun on a button that has since handed the focus here.
    if (!event.repeat) onEnter();
  }

  return (
    <textarea
      {...rest}
      ref={field}
      className="prompt-field"
      rows={1}
      dir="auto"
      value={value}
      onKeyDown={press}
    />
  );
}
