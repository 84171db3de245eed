import { useStore } from 'throughline/react';
import { Dialog } from '../ui/Dialog.tsx';
import { Icon } from '../ui/Icon.tsx';
import { useAction } from '../ui/useAction.ts';
import { canNotify, notifying, setNotifying } from './notifications.ts';

export function NotifyButton() {
  const on = useStore(notifying);
  const { run, error, dismiss } = useAction();
  if (!canNotify) return null;
  return (
    <>
      <button
        className="quiet small"
        aria-pressed={on}
        title="Tell me when an agent finishes or asks while no tab is in view"
        onClick={() => run(() => setNotifying(!on))}
      >
        <Icon name="bell" /> Notify
      </button>
      {error && (
        <Dialog title="Notifications are off" onClose={dismiss}>
          <p className="dialog-body">{error}</p>
        </Dialog>
      )}
    </>
  );
}
