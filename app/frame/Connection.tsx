import type { Status } from 'throughline';
import { count } from '../format.ts';

function describe({ tab, connection }: Status): string {
  if (tab === 'outdated') return 'Outdated';
  switch (connection) {
    case 'online':
      return 'Online';
    case 'offline':
      return 'Offline';
    case 'needs-auth':
      return 'Sign in';
    default:
      return 'Connecting';
  }
}

export function Connection({ status }: { status: Status }) {
  const { connection, tab, storage, unsent, unsentChanges, error } = status;
  return (
    <p
      className="connection"
      role="status"
      title={error?.message}
      data-connection={connection}
      data-tab={tab}
      data-storage={storage}
      data-unsent={unsent}
    >
      {describe(status)}
      {connection !== 'online' && unsent > 0 && ` · ${unsent.toLocaleString()} unsent`}
      {connection !== 'online' && unsentChanges > 0 && ` · ${count(unsentChanges, 'change')}`}
    </p>
  );
}
