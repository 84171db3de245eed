import type { ReactNode } from 'react';

interface Props {
  href?: string;
  title?: string;
  children: ReactNode;
}

/** Only web and mail addresses are links. The tooltip always tells where one leads. */
export function ExternalLink({ href, title, children }: Props) {
  const tooltip = title ? `${title}\n${href}` : href;
  if (!href || !/^(https?:\/\/|mailto:)/i.test(href))
    return <span title={tooltip}>{children}</span>;
  return (
    <a href={href} title={tooltip} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}
