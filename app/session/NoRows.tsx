import type { Session, SessionSnapshot } from 'throughline';
import { useStatus, useStore } from 'throughline/react';
import { draftOf } from '../composer/drafts.ts';
import { host } from '../host.ts';
import { identityChanged } from '../identity.ts';
import { sync } from '../sync.ts';
import { Empty } from '../ui/Empty.tsx';
import { focusComposer } from '../ui/focus.ts';

const COMMANDS = [
  ['/help', 'List the commands'],
  ['/stream 200 20', 'Stream 200 words, 20 ms apart'],
  ['/tools 5', 'Call five tools'],
  ['/markdown', 'Answer in Markdown'],
  ['/permission', 'Ask for permission'],
] as const;

/** Says why a transcript shows no rows: an empty session is only one of the reasons. */
export function NoRows({ session, snapshot }: { session: Session; snapshot: SessionSnapshot }) {
  const { agent } = useStore(host);
  const { unsentElsewhere } = useStatus(sync);
  const elsewhere = useStore(identityChanged) || unsentElsewhere > 0;
  const { phase, error, pending, hasOlder } = snapshot;

  if (phase === 'gone') {
    return (
      <Empty title={elsewhere ? 'This Host has no such session' : 'This session is gone'}>
        <p>
          {elsewhere
            ? 'Another Host or user has answered at this address. If it is the earlier one’s, it comes back with that one, and its unsent prompts go out.'
            : 'It was deleted, or the Host never had it.'}
        </p>
      </Empty>
    );
  }
  if (phase === 'error') {
    return error?.code === 'offline' ? (
      <Empty title="Not available offline">
        <p>This session is not stored on this device. It will load when the connection returns.</p>
      </Empty>
    ) : (
      <Empty title="This session cannot be loaded">
        <p>{error?.message}</p>
      </Empty>
    );
  }
  if (pending.length > 0 || hasOlder) return null;
  if (phase !== 'live' && phase !== 'cached') return <p className="empty late">Loading…</p>;
  if (agent !== 'Scripted agent') return <Empty title={`What should ${agent} do?`} />;

  function suggest(command: string): void {
    const draft = draftOf(session);
    draft.edit(`${command}\n${draft.state.getSnapshot().text}`.trimEnd());
    focusComposer();
  }
  return (
    <Empty title={agent}>
      <p>It follows a script, and needs no key. Write anything, or try a command.</p>
      <div className="commands">
        {COMMANDS.map(([command, meaning]) => (
          <button key={command} onClick={() => suggest(command)}>
            <code>{command}</code> <span>{meaning}</span>
          </button>
        ))}
      </div>
    </Empty>
  );
}
