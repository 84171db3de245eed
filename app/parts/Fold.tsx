import { type ReactNode, useState } from 'react';
import { Icon } from '../ui/Icon.tsx';
import './parts.css';

/** Outside React, because the virtual list unmounts what scrolls away. */
const openFolds = new Set<string>();

interface Props {
  id: string;
  name: string;
  detail?: string;
  mark?: ReactNode;
  children: ReactNode;
}

export function Fold({ id, name, detail, mark, children }: Props) {
  const [open, setOpen] = useState(openFolds.has(id));
  function toggle(): void {
    openFolds[open ? 'delete' : 'add'](id);
    setOpen(!open);
  }

  return (
    <div>
      <button className="fold" aria-expanded={open} onClick={toggle}>
        <Icon name="chevron" />
        <strong>{name}</strong> <span className="fold-detail">{detail}</span> {mark}
      </button>
      {open && <div className="fold-body">{children}</div>}
    </div>
  );
}
