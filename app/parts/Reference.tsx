// Files and sources. Their addresses come from the agent, so none is fetched unasked.
import { useState } from 'react';
import type { Part } from 'throughline';
import { ExternalLink } from '../text/ExternalLink.tsx';
import { Icon } from '../ui/Icon.tsx';

const PICTURE = /^data:image\/(png|jpeg|gif|webp|avif)[;,]/i;

export function FileView({ name, mediaType, url }: Extract<Part, { type: 'file' }>) {
  const [unreadable, setUnreadable] = useState<string>();
  if (!url || !/^data:/i.test(url)) {
    return <Reference icon="file" label={name || url || 'File'} url={url} remark={mediaType} />;
  }
  return (
    <div className="file">
      {PICTURE.test(url) && unreadable !== url && (
        <img src={url} alt={`Picture: ${name ?? 'unnamed'}`} onError={() => setUnreadable(url)} />
      )}
      <p className="reference">
        <Icon name="download" />
        <a href={url} download={name ?? ''}>
          <bdi>{name || 'Save file'}</bdi>
        </a>
        <small>{mediaType}</small>
      </p>
    </div>
  );
}

export function SourceView({ title, url }: Extract<Part, { type: 'source' }>) {
  return <Reference icon="link" label={title || url || 'Source'} url={url} />;
}

interface Props {
  icon: 'file' | 'link';
  label: string;
  url: string | undefined;
  remark?: string;
}

function Reference({ icon, label, url, remark }: Props) {
  return (
    <p className="reference">
      <Icon name={icon} />
      <ExternalLink href={url}>
        <bdi>{label}</bdi>
      </ExternalLink>
      <small>{url && url !== label ? url : remark}</small>
    </p>
  );
}
