import { type ReactNode, useId, useLayoutEffect, useRef } from 'react';
import { createPortal } from 'react-dom';
import { Icon } from './Icon.tsx';

interface Props {
  title: string;
  className?: string;
  onClose: () => void;
  children: ReactNode;
}

/** A modal dialog. The focus starts on the child that has `data-autofocus`, if one does. */
export function Dialog({ title, className, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    element?.querySelector<HTMLElement>('[data-autofocus]')?.focus();
    // Closing gives the focus back to whatever opened it. Only leaving the page would not.
    return () => element?.close();
  }, []);

  return createPortal(
    <dialog
      ref={dialog}
      className={className}
      aria-labelledby={titleId}
      // The event comes late, and StrictMode has opened the dialog again by then.
      onClose={() => dialog.current?.open || onClose()}
    >
      <div className="dialog-head">
        <h2 id={titleId}>{title}</h2>
        <button className="quiet square" aria-label="Close" onClick={() => dialog.current?.close()}>
          <Icon name="close" />
        </button>
      </div>
      {children}
    </dialog>,
    document.body,
  );
}
