import { type ComponentProps, type KeyboardEvent, useLayoutEffect, useRef } from 'react';

interface Props extends Omit<ComponentProps<'textarea'>, 'value' | 'ref'> {
  value: string;
  onEnter: () => void;
}

/** The key code of a key that an input method has taken. */
const IME_KEY = 229;

/** A text area that grows with its text. Enter submits, and Shift+Enter breaks the line. */
export function PromptField({ value, onEnter, ...rest }: Props) {
  const field = useRef<HTMLTextAreaElement>(null);

  useLayoutEffect(() => {
    const element = field.current;
    if (!element || CSS.supports('field-sizing', 'content')) return;
    element.style.height = 'auto';
    element.style.height = `${element.scrollHeight}px`;
  }, [value]);

  function press(event: KeyboardEvent): void {
    if (event.key !== 'Enter' || event.shiftKey) return;
    // Safari ends the composition before it reports the Enter that confirmed it.
    if (event.nativeEvent.isComposing || event.keyCode === IME_KEY) return;
    event.preventDefault();
    onEnter();
  }

  return (
    <textarea
      {...rest}
      ref={field}
      className="prompt-field"
      rows={1}
      dir="auto"
      enterKeyHint="send"
      value={value}
      onKeyDown={press}
    />
  );
}
