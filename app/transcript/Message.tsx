import { memo } from 'react';
import type { Part, PendingPrompt, Row, Session } from 'throughline';
import { useStatus } from 'throughline/react';
import { isSentFile, SentFile } from '../files/SentFile.tsx';
import { textOf, when } from '../format.ts';
import { Link, sessionPath } from '../router.tsx';
import { editSent } from '../session/EditPrompt.tsx';
import { sync } from '../sync.ts';
import { CopyButton } from '../ui/CopyButton.tsx';
import { Icon } from '../ui/Icon.tsx';
import { isOwnPrompt } from './items.ts';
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
        {parts.map((part, index) =>
          isSentFile(part) ? (
            <SentFile key={index} session={session} part={part} />
          ) : (
            <PartView
              key={index}
              id={`${session.id} ${renderKey} ${index}`}
              part={part}
              markdown={role === 'agent'}
            />
          ),
        )}
      </div>
      {cut && <p className="cut late">Cut off here. The rest comes with the connection.</p>}
      {prompt && <PendingControls session={session} prompt={prompt} />}
      {row && (text || role === 'user') && !step && (
        <div className="meta on-hover">
          {text && <CopyButton text={text} label="Copy message" />}
          {isOwnPrompt(row) && <EditSent session={session} row={row} />}
          <time title={new Date(row.time).toLocaleString()}>{when(row.time)}</time>
        </div>
      )}
    </article>
  );
});

function EditSent({ session, row }: { session: Session; row: Row }) {
  if (!useStatus(sync).supports.replace) return null;
  return (
    <button
      className="quiet small"
      aria-label="Edit and send again"
      title="Edit and send again"
      onClick={() => editSent(session, row)}
    >
      <Icon name="pencil" />
    </button>
  );
}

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
