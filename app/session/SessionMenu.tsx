import { type ReactNode, useId, useRef, useState } from 'react';
import type { Session, SessionSnapshot } from 'throughline';
import { useStatus } from 'throughline/react';
import { exportSession } from '../export/export-session.ts';
import { sync } from '../sync.ts';
import { Icon } from '../ui/Icon.tsx';
import { Problem } from '../ui/Problem.tsx';
import { useAction } from '../ui/useAction.ts';
import { DeleteDialog, RenameDialog } from './SessionDialogs.tsx';

interface Props {
  session: Session;
  snapshot: SessionSnapshot;
}

/** What can be done to a whole session. It offers only what the Host can do. */
export function SessionMenu({ session, snapshot }: Props) {
  const { supports } = useStatus(sync);
  const id = useId();
  const menu = useRef<HTMLDivElement>(null);
  const [dialog, setDialog] = useState<'rename' | 'delete'>();
  const exporting = useAction();
  const shared = { session, snapshot, onClose: () => setDialog(undefined) };
  const exists = snapshot.phase !== 'gone';

  const item = (icon: ReactNode, label: string, act: () => void) => (
    <button
      className="quiet"
      onClick={({ currentTarget }) => {
        // First, so that the focus is back on the menu's button when a dialog takes note of it.
        currentTarget.parentElement?.hidePopover();
        act();
      }}
    >
      {icon} {label}
    </button>
  );

  return (
    <>
      <button
        className="quiet small"
        aria-label="Session actions"
        title="Session actions"
        popoverTarget={id}
        // A popover lies above the page, where it cannot be placed by its button's box.
        onClick={({ currentTarget }) =>
          menu.current?.style.setProperty(
            'top',
            `${currentTarget.getBoundingClientRect().bottom}px`,
          )
        }
      >
        {exporting.busy ? <span className="spinner" /> : <Icon name="more" />}
      </button>
      <div ref={menu} id={id} className="menu" popover="auto">
        {supports.rename &&
          exists &&
          item(<Icon name="pencil" />, 'Rename', () => setDialog('rename'))}
        {item(<Icon name="export" />, 'Export as Markdown', () =>
          exporting.run(() => exportSession(session.id)),
        )}
        {supports.delete &&
          exists &&
          item(<Icon name="bin" />, 'Delete', () => setDialog('delete'))}
      </div>
      <Problem>{exporting.error && `Not exported. ${exporting.error}`}</Problem>
      {dialog === 'rename' && <RenameDialog {...shared} />}
      {dialog === 'delete' && <DeleteDialog {...shared} />}
    </>
  );
}
