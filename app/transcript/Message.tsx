import { memo } from 'react';
import type { Part, PendingPrompt, Row, Session } from 'throughline';
import { textOf, when } from '../format.ts';
import { Link, sessionPath } from '../router.tsx';
import { CopyButton } from '../ui/CopyButton.tsx';
import { Icon } from '../ui/Icon.tsx';
import { PartView } from './PartView.tsx';
import { PendingControls } from './PendingControls.tsx';

type Props = { session: Session } & (
  | { row: Row; step: boolean; cut: boolean; prompt?: undefined }
  | { prompt: PendingPrompt; row?: undefined; step?: undefined; cut?: undefined }
);

/** A row, or the pending prompt that will become one. */
export const Message = memo(function Message({ session, row, step, cut, prompt }: Props) {
  const { renderKey } = row ?? prompt;
  const parts: readonly Part[] = (row ?? prompt).parts;
  const role = row?.role ?? 'user';
  const streaming = row?.streaming && !cut;
  const text = textOf(parts);

  return (
    <article
      className={`message column ${role === 'user' ? 'mine' : ''} ${step ? 'step' : ''}`}
      aria-label={row?.sender?.name ?? (role === 'user' ? 'You' : role)}
      aria-busy={streaming}
      data-row-id={row?.id}
      data-role={role}
      data-streaming={streaming || undefined}
      data-pending={prompt?.state}
      data-prompt-id={prompt?.id ?? row?.promptId}
    >
      {row?.sender && <Sender {...row.sender} />}
      <div className="parts">
        {parts.map((part, index) => (
          <PartView
            key={index}
            id={`${session.id} ${renderKey} ${index}`}
            part={part}
            markdown={role === 'agent'}
          />
        ))}
      </div>
      {cut && <p className="cut late">Cut off here. The rest comes with the connection.</p>}
      {prompt && <PendingControls session={session} prompt={prompt} />}
      {row && text && !step && (
        <div className="meta on-hover">
          <CopyButton text={text} label="Copy message" />
          <time title={new Date(row.time).toLocaleString()}>{when(row.time)}</time>
        </div>
      )}
    </article>
  );
});

function Sender({ name, sessionId }: NonNullable<Row['sender']>) {
  const props = {
    className: 'badge sender',
    'data-sender': name,
    children: (
      <>
        <Icon name="agent" /> From <bdi>{name}</bdi>
      </>
    ),
  };
  return sessionId ? <Link href={sessionPath(sessionId)} {...props} /> : <span {...props} />;
}
