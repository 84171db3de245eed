import type { Session, SessionSnapshot } from 'throughline';
import { NOT_DONE } from '../format.ts';
import { Banner } from '../frame/Banners.tsx';
import { useAction } from '../ui/useAction.ts';

interface Props {
  session: Session;
  refused: NonNullable<SessionSnapshot['refused']>;
}

/** Says why a rename or a deletion that had shown was taken back. */
export function Refused({ session, refused }: Props) {
  const { run, error } = useAction();
  return (
    <Banner kind="error" action="Dismiss" onAction={() => run(() => session.discard(refused.id))}>
      {NOT_DONE[refused.operation]}. {refused.error.message} {error}
    </Banner>
  );
}
