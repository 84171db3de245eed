import { memo } from 'react';
import { PlainText } from '../text/PlainText.tsx';
import { Terminal } from '../text/Terminal.tsx';

/** A labelled box for what a program was given or gave back. */
export const Output = memo(function Output({ label, value }: { label?: string; value: unknown }) {
  return (
    <div>
      {label && <p className="output-label">{label}</p>}
      <div className="output" tabIndex={0}>
        {typeof value === 'string' ? (
          <Terminal output={value} />
        ) : (
          <PlainText text={JSON.stringify(value, null, 2)} />
        )}
      </div>
    </div>
  );
});
