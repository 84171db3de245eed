import { useEffect, useEffectEvent, useRef, useState } from 'react';
import { size } from '../format.ts';
import { Icon } from '../ui/Icon.tsx';
import { type AttachedFile, readAttachment } from './attachments.ts';
import { usePicture } from './usePicture.ts';
import './files.css';

export function AttachButton({ onFiles }: { onFiles: (files: File[]) => void }) {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <button
        className="quiet square"
        aria-label="Attach files"
        title="Attach files"
        onClick={() => input.current?.click()}
      >
        <Icon name="clip" />
      </button>
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ target }) => {
          onFiles([...(target.files ?? [])]);
          // So that choosing the same file again is a change.
          target.value = '';
        }}
      />
    </>
  );
}

/** Takes files that are dropped anywhere on the page, which the browser would otherwise leave for. */
export function useDrop(onFiles: (files: File[]) => void): boolean {
  const [over, setOver] = useState(false);
  const take = useEffectEvent(onFiles);
  useEffect(() => {
    const stop = new AbortController();
    function drag(event: DragEvent): void {
      if (!event.dataTransfer?.types.includes('Files')) return;
      event.preventDefault();
      setOver(event.type === 'dragover');
      if (event.type === 'drop') take([...event.dataTransfer.files]);
    }
    for (const type of ['dragover', 'dragleave', 'drop'] as const) {
      addEventListener(type, drag, { signal: stop.signal });
    }
    return () => stop.abort();
  }, []);
  return over;
}

/** Office programs copy a picture of the text along with it, and it is the text that is meant. */
export function pastedFiles({ files, types }: DataTransfer): File[] {
  return types.includes('text/html') && types.includes('text/plain') ? [] : [...files];
}

interface ListProps {
  files: readonly AttachedFile[];
  onRemove: (id: string) => void;
}

export function Attached({ files, onRemove }: ListProps) {
  if (files.length === 0) return null;
  return (
    <ul className="attached" aria-label="Attached files">
      {files.map((file) => (
        <Chip key={file.id} file={file} onRemove={() => onRemove(file.id)} />
      ))}
    </ul>
  );
}

function Chip({ file, onRemove }: { file: AttachedFile; onRemove: () => void }) {
  const { url, onError } = usePicture(file.id, file.mediaType, () => readAttachment(file));
  return (
    <li>
      {url ? <img src={url} alt="" onError={onError} /> : <Icon name="file" />}
      <bdi title={file.name}>{file.name}</bdi> <small>{size(file.size)}</small>
      <button className="quiet small" aria-label={`Remove ${file.name}`} onClick={onRemove}>
        <Icon name="close" />
      </button>
    </li>
  );
}
