import type { Part, Session } from 'throughline';
import { size } from '../format.ts';
import { Icon } from '../ui/Icon.tsx';
import { Problem } from '../ui/Problem.tsx';
import { useAction } from '../ui/useAction.ts';
import { saveFile } from './save.ts';
import { isPicture, usePicture } from './usePicture.ts';
import './files.css';

type FilePart = Extract<Part, { type: 'file' }>;

/** Whether the outbox or the Host has the bytes, and not some address that an agent names. */
export const isSentFile = (part: Part): part is FilePart =>
  part.type === 'file' && (part.ref !== undefined || (part.id !== undefined && !part.url));

export function SentFile({ session, part }: { session: Session; part: FilePart }) {
  const name = part.name || 'File';
  const id = part.id ?? JSON.stringify(part.ref);
  const picture = usePicture(id, part.mediaType, () => session.file(part));
  const { run, busy, error } = useAction();

  return (
    <div className="sent-file">
      {isPicture(part.mediaType) && (
        <div className="picture">
          {picture.url && (
            <img src={picture.url} alt={`Picture: ${name}`} onError={picture.onError} />
          )}
          {picture.failed && (
            <p>{picture.online ? 'No preview' : 'The picture needs a connection'}</p>
          )}
        </div>
      )}
      <button
        className="quiet small"
        title="Save this file"
        aria-busy={busy}
        onClick={() => run(async () => saveFile(name, await session.file(part)))}
      >
        {busy ? <span className="spinner" /> : <Icon name="file" />}
        <bdi>{name}</bdi> {part.size !== undefined && <small>{size(part.size)}</small>}
      </button>
      <Problem>{error && `Not saved. ${error}`}</Problem>
    </div>
  );
}
