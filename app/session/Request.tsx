import type { Answer, PendingRequest, Session } from 'throughline';
import { PlainText } from '../text/PlainText.tsx';
import { Problem } from '../ui/Problem.tsx';
import { useAction } from '../ui/useAction.ts';
import { focusComposer } from '../ui/focus.ts';
import { Questions } from './Questions.tsx';

export function Request({ session, request }: { session: Session; request: PendingRequest }) {
  const { run, busy, error } = useAction();
  const answer = (given: Answer): void =>
    run(() => session.answer(request.id, given).then(focusComposer));

  return (
    <div
      className="request"
      role="group"
      aria-label="The agent waits for your answer"
      aria-busy={busy}
      data-request={request.type}
      data-request-id={request.id}
    >
      <Form request={request} onAnswer={answer} />
      <Problem>{error && `Not answered. ${error}`}</Problem>
    </div>
  );
}

function Form({ request, onAnswer }: { request: PendingRequest; onAnswer: (a: Answer) => void }) {
  switch (request.type) {
    case 'permission': {
      const suggested = request.options.find((option) => option.allows);
      return (
        <>
          <p className="request-kind">Permission needed</p>
          <h2 dir="auto">{request.title}</h2>
          {request.detail && (
            <div className="output" tabIndex={0}>
              <PlainText text={request.detail} />
            </div>
          )}
          <div className="actions">
            {request.options.map((option) => (
              <button
                key={option.id}
                className={option === suggested ? 'primary' : undefined}
                data-allows={option.allows}
                // The next request may have taken this one's place in the middle of a double click.
                onClick={({ detail }) =>
                  detail < 2 && onAnswer({ type: 'permission', optionId: option.id })
                }
              >
                {option.label}
              </button>
            ))}
          </div>
        </>
      );
    }
    case 'question':
      return (
        <Questions
          questions={request.questions}
          onAnswer={(answers) => onAnswer({ type: 'question', answers })}
        />
      );
    default:
      return (
        <p>
          The agent waits for a kind of answer that this app cannot give (
          <code>{request.type}</code>). Use the Host’s own client, or stop the turn.
        </p>
      );
  }
}
