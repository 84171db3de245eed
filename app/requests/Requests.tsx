import { useState } from 'react';
import type { PendingRequest, Session } from 'throughline';
import { Icon } from '../ui/Icon.tsx';
import { Request } from './Request.tsx';
import './requests.css';

interface Props {
  session: Session;
  requests: readonly PendingRequest[];
}

/** One card at a time, so that each has room to show what it asks for. */
export function Requests({ session, requests }: Props) {
  const [chosenId, setChosenId] = useState<string>();
  const shown = requests.find(({ id }) => id === chosenId) ?? requests[0];
  // It stays, also if another request comes to stand before it.
  if (shown && shown.id !== chosenId) setChosenId(shown.id);
  const place = shown ? requests.indexOf(shown) : 0;

  return (
    <div className="requests" aria-live="polite">
      {requests.length > 1 && (
        <button
          className="quiet small next-request"
          title="Show the next request"
          onClick={() => setChosenId(requests[(place + 1) % requests.length]?.id)}
        >
          {place + 1} of {requests.length} <Icon name="chevron" />
        </button>
      )}
      {requests.map((request) => (
        <Request key={request.id} session={session} request={request} shown={request === shown} />
      ))}
    </div>
  );
}
