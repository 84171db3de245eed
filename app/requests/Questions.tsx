import { useId, useState } from 'react';
import type { PendingRequest } from 'throughline';
import { scope } from '../identity.ts';
import { reveal } from '../text/reveal.tsx';

type Question = Extract<PendingRequest, { type: 'question' }>['questions'][number];

interface Reply {
  readonly chosen: readonly string[];
  readonly typed: string;
}

const NO_REPLY: Reply = { chosen: [], typed: '' };

/** What has been entered and not submitted, by `name`, so that it outlasts a look elsewhere. */
const unsubmitted = new Map<string, ReadonlyMap<string, Reply>>();
scope.subscribe(() => unsubmitted.clear());

interface Props {
  /** Tells this request from those of every session. */
  name: string;
  questions: readonly Question[];
  onAnswer: (answers: Record<string, readonly string[]>) => void;
}

export function Questions({ name, questions, onAnswer }: Props) {
  const [replies, setReplies] = useState(unsubmitted.get(name) ?? new Map<string, Reply>());
  function change(id: string, reply: Reply): void {
    const next = new Map(replies).set(id, reply);
    unsubmitted.set(name, next);
    setReplies(next);
  }
  const answers = questions.map(({ id }) => {
    const { chosen, typed } = replies.get(id) ?? NO_REPLY;
    return [id, typed.trim() ? [...chosen, typed] : chosen] as const;
  });

  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        unsubmitted.delete(name);
        onAnswer(Object.fromEntries(answers));
      }}
    >
      <p className="request-kind">The agent asks</p>
      {questions.map((question) => (
        <Field
          key={question.id}
          question={question}
          reply={replies.get(question.id) ?? NO_REPLY}
          onChange={(reply) => change(question.id, reply)}
        />
      ))}
      <div className="actions">
        <button className="primary" disabled={answers.some(([, given]) => given.length === 0)}>
          Submit answer
        </button>
      </div>
    </form>
  );
}

interface FieldProps {
  question: Question;
  reply: Reply;
  onChange: (reply: Reply) => void;
}

function Field({ question, reply: { chosen, typed }, onChange }: FieldProps) {
  const { text, options, multiple, freeText } = question;
  const name = useId();

  function choose(label: string, on: boolean): void {
    if (!multiple) return onChange({ chosen: [label], typed: '' });
    onChange({ chosen: on ? [...chosen, label] : chosen.filter((one) => one !== label), typed });
  }

  return (
    <fieldset>
      <legend dir="auto">{reveal(text)}</legend>
      {options.map(({ label, description }) => (
        <label key={label} className="choice">
          <input
            type={multiple ? 'checkbox' : 'radio'}
            name={name}
            checked={chosen.includes(label)}
            onChange={(event) => choose(label, event.target.checked)}
          />
          <span dir="auto">
            {reveal(label)} {description && <small>{reveal(description)}</small>}
          </span>
        </label>
      ))}
      {(freeText || options.length === 0) && (
        <input
          type="text"
          aria-label="Your own answer"
          placeholder="Your own answer"
          value={typed}
          onChange={(event) =>
            onChange({ chosen: multiple ? chosen : [], typed: event.target.value })
          }
        />
      )}
    </fieldset>
  );
}
