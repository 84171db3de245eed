import type { Row, Session } from 'throughline';
import { promptPartsOf } from '../session/EditPrompt.tsx';
import { Icon } from '../ui/Icon.tsx';
import { Problem } from '../ui/Problem.tsx';
import { useAction } from '../ui/useAction.ts';

/** Sends `prompt` again, in place of itself and its answer. */
export function Regenerate({ session, prompt }: { session: Session; prompt: Row }) {
  const { run, error } = useAction();
  const send = (): Promise<unknown> =>
    session.send(promptPartsOf(prompt.parts), { replaces: prompt.id });
  return (
    <>
      <button
        className="quiet small"
        title="Replace the last answer with a new one"
        onClick={({ detail }) => detail < 2 && run(send)}
      >
        <Icon name="again" /> Regenerate
      </button>
      <Problem>{error}</Problem>
    </>
  );
}
