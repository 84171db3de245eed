import { useEffect, useEffectEvent, useState } from 'react';
import { useStatus } from 'throughline/react';
import { sync } from '../sync.ts';

/** Not SVG: opened from its URL, it would run as the app. */
const PICTURE = /^image\/(png|jpeg|gif|webp|avif)$/i;

export const isPicture = (mediaType = ''): boolean => PICTURE.test(mediaType);

/** A URL for the file that `read` gives, if it is a picture. `id` says when it is another file. */
export function usePicture(id: string, mediaType: string | undefined, read: () => Promise<Blob>) {
  const [url, setUrl] = useState<string>();
  const [failed, setFailed] = useState(false);
  const online = useStatus(sync).connection === 'online';
  // A return of the connection earns another try.
  const [wasOnline, setWasOnline] = useState(online);
  if (online !== wasOnline) {
    setWasOnline(online);
    if (online) setFailed(false);
  }

  const readBlob = useEffectEvent(read);
  useEffect(() => {
    if (failed || !isPicture(mediaType)) return;
    let made: string | undefined;
    let stale = false;
    readBlob().then(
      (blob) =>
        stale || setUrl((made = URL.createObjectURL(new Blob([blob], { type: mediaType })))),
      () => stale || setFailed(true),
    );
    return () => {
      stale = true;
      if (made) URL.revokeObjectURL(made);
      setUrl(undefined);
    };
  }, [id, mediaType, failed]);

  return { url, failed, online, onError: (): void => setFailed(true) };
}
