import { useEffect, useState } from 'react';
import { Icon } from './Icon.tsx';

async function copy(text: string): Promise<void> {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);

  // Plain HTTP has no clipboard API.
  const fill = (event: ClipboardEvent): void => {
    event.clipboardData?.setData('text/plain', text);
    event.preventDefault();
  };
  document.addEventListener('copy', fill);
  const copied = document.execCommand('copy');
  document.removeEventListener('copy', fill);
  if (!copied) throw new Error('The browser refused to copy.');
}

export function CopyButton({ text, label }: { text: string; label: string }) {
  const [outcome, setOutcome] = useState<'Copied' | 'Not copied'>();
  useEffect(() => {
    if (!outcome) return;
    const timer = setTimeout(() => setOutcome(undefined), 2000);
    return () => clearTimeout(timer);
  }, [outcome]);

  const click = (): void =>
    void copy(text).then(
      () => setOutcome('Copied'),
      () => setOutcome('Not copied'),
    );

  return (
    <button
      className="quiet small copy"
      aria-label={outcome ?? label}
      title={label}
      onClick={click}
    >
      <Icon name={outcome === 'Copied' ? 'check' : 'copy'} />
      {outcome}
    </button>
  );
}
