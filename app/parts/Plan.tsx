import type { Part } from 'throughline';
import { Icon } from '../ui/Icon.tsx';

const STATES: Record<string, string> = { pending: 'To do', running: 'In progress', done: 'Done' };

export function Plan({ entries }: Pick<Extract<Part, { type: 'plan' }>, 'entries'>) {
  const done = entries.filter(({ state }) => state === 'done').length;
  return (
    <div className="plan">
      <p>
        <strong>Plan</strong> {done} of {entries.length} done
      </p>
      <ol>
        {entries.map(({ text, state }, index) => (
          <li key={index} data-state={state}>
            <span className="plan-mark" role="img" aria-label={STATES[state] ?? state}>
              {state === 'done' && <Icon name="check" />}
            </span>
            <span dir="auto">{text}</span>
          </li>
        ))}
      </ol>
    </div>
  );
}
