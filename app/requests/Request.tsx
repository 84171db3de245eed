import type { Answer, PendingRequest, Session } from 'throughline';
import { Problem } from '../ui/Problem.tsx';
import { useAction } from '../ui/useAction.ts';
import { Permission } from './Permission.tsx';
import { Questions } from './Questions.tsx';

interface Props {
  session: Session;
  request: PendingRequest;
  /** A card that is not shown keeps what has been typed into it. */
  shown: boolean;
}

/** It never takes the focus, so a key meant for the composer cannot answer it. */
export function Request({ session, request, shown }: Props) {
  const { run, busy, error } = useAction();
  const answer = (given: Answer): void => run(() => session.answer(request.id, given));

  return (
    <div
      className="request"
      role="group"
      aria-label="The agent waits for your answer"
      aria-busy={busy}
      hidden={!shown}
      data-request={request.type}
      data-request-id={request.id}
    >
      {request.type === 'permission' ? (
        shown && (
          <Permission
            request={request}
            onAnswer={(optionId) => answer({ type: 'permission', optionId })}
          />
        )
      ) : request.type === 'question' ? (
        <Questions
          name={JSON.stringify([session.id, request.id])}
          questions={request.questions}
          onAnswer={(answers) => answer({ type: 'question', answers })}
        />
      ) : (
        <p className="unanswerable">
          The agent waits for a kind of answer that this app cannot give (
          <code>{request.type}</code>). Use the Host’s own client, or stop the turn.
        </p>
      )}
      <Problem>{error && `Not answered. ${error}`}</Problem>
    </div>
  );
}
