import { useEffect, useState } from 'react';
import type { Report } from 'throughline';
import { messageOf } from '../format.ts';
import { sync } from '../sync.ts';
import { Dialog } from '../ui/Dialog.tsx';
import { Icon } from '../ui/Icon.tsx';
import { Problem } from '../ui/Problem.tsx';
import { ReportView } from './ReportView.tsx';
import './inspector.css';

const REFRESH_MS = 1000;

export function InspectorButton() {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button className="quiet small" onClick={() => setOpen(true)}>
        <Icon name="pulse" /> Inspector
      </button>
      {open && (
        <Dialog title="Inspector" className="inspector" onClose={() => setOpen(false)}>
          <LiveReport onLeave={() => setOpen(false)} />
        </Dialog>
      )}
    </>
  );
}

function LiveReport({ onLeave }: { onLeave: () => void }) {
  const [report, setReport] = useState<Report>();
  const [error, setError] = useState<string>();

  useEffect(() => {
    const closed = new AbortController();
    async function poll(): Promise<void> {
      while (!closed.signal.aborted) {
        try {
          setReport(await sync.inspect({ signal: closed.signal }));
          setError(undefined);
        } catch (cause) {
          if (!closed.signal.aborted) setError(messageOf(cause));
        }
        await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
      }
    }
    void poll();
    return () => closed.abort();
  }, []);

  return (
    <div className="dialog-body" tabIndex={0}>
      <Problem>{error}</Problem>
      {report && <ReportView report={report} onLeave={onLeave} />}
    </div>
  );
}
