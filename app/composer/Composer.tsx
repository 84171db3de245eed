import { type ClipboardEvent, type KeyboardEvent, memo, useLayoutEffect, useState } from 'react';
import type { Session, SessionSnapshot, Status } from 'throughline';
import { useStatus, useStore } from 'throughline/react';
import { AttachButton, Attached, pastedFiles, useDrop } from '../files/Attach.tsx';
import { type AttachedFile, keepAttachment, whyNot } from '../files/attachments.ts';
import { host } from '../host.ts';
import { askToPersist } from '../persistence.ts';
import { sync } from '../sync.ts';
import { focusComposer } from '../ui/focus.ts';
import { Icon } from '../ui/Icon.tsx';
import { Problem } from '../ui/Problem.tsx';
import { PromptField } from '../ui/PromptField.tsx';
import { useAction } from '../ui/useAction.ts';
import { commandsOf } from './commands.ts';
import { isEmpty } from './content.ts';
import { draftOf, prune } from './drafts.ts';
import { settingsOf } from './setting-list.ts';
import { Settings } from './Settings.tsx';
import { useCompletions } from './useCompletions.tsx';
import { usePrepare } from './usePrepare.ts';
import './composer.css';

function offlineHint({ missing }: Status): string {
  const condition = missing.includes('background-sync') ? ', if a tab is open' : '';
  return `Prompts go out when the connection returns${condition}.`;
}

const PAGES: Record<string, number> = { PageUp: -1, PageDown: 1 };

interface Props {
  session: Session;
  running: boolean;
  /** The Host says that nothing has happened in the session yet. */
  fresh: boolean;
  projections: SessionSnapshot['projections'];
  onSend: () => void;
  /** Scrolls the transcript by that many screens. */
  onPage: (pages: number) => void;
}

export const Composer = memo(function Composer(props: Props) {
  const { session, running, fresh, projections, onSend, onPage } = props;
  const [draft] = useState(() => draftOf(session));
  useLayoutEffect(() => draft.open(), [draft]);
  const state = useStore(draft.state);
  const { text, files, problem } = state;
  const { agent } = useStore(host);
  const status = useStatus(sync);
  const { connection, supports } = status;
  const stopping = useAction();
  const commands = commandsOf(projections);
  usePrepare(session.id, !projections?.settings && (fresh || text.startsWith('/')));
  const completions = useCompletions(commands, text, (completed) => draft.edit(completed));

  function send(): void {
    if (isEmpty(state)) return;
    stopping.dismiss();
    onSend();
    void draft.submit();
    askToPersist();
  }

  function attach(added: File[]): void {
    const refusal = supports.files ? whyNot(added, files.length) : 'This Host takes no files.';
    if (refusal) return draft.report(`Not attached. ${refusal}`);
    draft.setFiles([...files, ...added.map((file) => keepAttachment(file, refuse))]);
    focusComposer();
  }
  const dropping = useDrop(attach);

  function detach(id: string): void {
    draft.setFiles(draft.state.getSnapshot().files.filter((file) => file.id !== id));
    prune();
  }

  function refuse({ id, name }: AttachedFile): void {
    detach(id);
    draft.report(`Not attached. “${name}” is a folder, or cannot be read.`);
  }

  function paste(event: ClipboardEvent): void {
    const pasted = pastedFiles(event.clipboardData);
    if (pasted.length === 0) return;
    event.preventDefault();
    attach(pasted);
  }

  function press(event: KeyboardEvent<HTMLTextAreaElement>): void {
    const { scrollHeight, clientHeight } = event.currentTarget;
    // A long draft has pages of its own.
    const pages = scrollHeight <= clientHeight + 1 && PAGES[event.key];
    if (pages) onPage(pages);
    if (pages || completions.press(event)) event.preventDefault();
  }

  return (
    <div className="composer">
      <Problem>{problem}</Problem>
      <Problem>{running && stopping.error ? `Not stopped. ${stopping.error}` : ''}</Problem>
      <Attached files={files} onRemove={detach} />
      <div className="composer-box" data-dropping={(dropping && supports.files) || undefined}>
        {completions.list}
        <PromptField
          {...completions.fieldProps}
          aria-label="Prompt"
          placeholder={`Message ${agent}`}
          value={text}
          onChange={(event) => draft.edit(event.target.value)}
          onBlur={() => isEmpty(state) || askToPersist()}
          onKeyDown={press}
          onPaste={paste}
          onEnter={send}
        />
        {supports.files && <AttachButton onFiles={attach} />}
        {running && (
          <button
            // By the second half of a double click, the next turn may have begun.
            onClick={({ detail }) =>
              detail < 2 && stopping.run(() => session.stop().then(focusComposer))
            }
          >
            <Icon name="stop" /> <span className="wide-only">Stop</span>
          </button>
        )}
        <button
          className="primary square"
          aria-label="Send"
          aria-disabled={isEmpty(state)}
          // Keeps the focus, and a phone's keyboard, in the field.
          onMouseDown={(event) => event.preventDefault()}
          onClick={send}
        >
          <Icon name="up" />
        </button>
      </div>
      <div className="composer-foot">
        <Settings sessionId={session.id} settings={settingsOf(projections)} />
        <p className="composer-hint">
          {connection === 'offline' ? (
            offlineHint(status)
          ) : (
            <span className="keyboard-only">
              Enter sends · Shift+Enter starts a line
              {commands.length > 0 && ' · / lists commands'}
            </span>
          )}
        </p>
      </div>
    </div>
  );
});
