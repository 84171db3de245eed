import { useState } from 'react';
import type { Setting } from 'throughline';
import { sync } from '../sync.ts';
import { Dialog } from '../ui/Dialog.tsx';
import { Icon } from '../ui/Icon.tsx';
import { Problem } from '../ui/Problem.tsx';
import { useAction } from '../ui/useAction.ts';
import { chosenOption } from './setting-list.ts';

/**
 * An agent's mode, model and the like. The choices are buttons in a dialog: a `select` changes its
 * value at each arrow key, and would pass through modes in which the agent does not ask.
 */
export function Settings({ sessionId, settings }: { sessionId: string; settings: Setting[] }) {
  const [open, setOpen] = useState<{ title: string; ids: string[] }>();
  const close = (): void => setOpen(undefined);
  const main = ['mode', 'model'].flatMap(
    (kind) => settings.find(({ category }) => category === kind) ?? [],
  );
  const others = settings.filter((setting) => !main.includes(setting));
  const shown = settings.filter(({ id }) => open?.ids.includes(id));

  return (
    <div className="settings">
      {main.map((setting) => {
        const { name, unattended } = chosenOption(setting);
        return (
          <button
            key={setting.id}
            className="quiet small"
            aria-haspopup="dialog"
            data-unattended={unattended || undefined}
            onClick={() => setOpen({ title: setting.name, ids: [setting.id] })}
          >
            <span>
              {setting.category === 'mode' ? 'Mode' : 'Model'}: <bdi>{name}</bdi>
            </span>
            <Icon name="chevron" />
          </button>
        );
      })}
      {others.length > 0 && (
        <button
          className="quiet small more"
          aria-haspopup="dialog"
          onClick={() => setOpen({ title: 'Agent settings', ids: others.map(({ id }) => id) })}
        >
          {main.length > 0 ? 'More' : 'Settings'} <Icon name="chevron" />
        </button>
      )}
      {open && (
        <Dialog title={open.title} onClose={close}>
          <div className="dialog-body setting-list">
            {shown.map((setting) => (
              <section key={setting.id}>
                {setting.name !== open.title && <h3 dir="auto">{setting.name}</h3>}
                <Choices sessionId={sessionId} setting={setting} onChosen={close} />
              </section>
            ))}
          </div>
        </Dialog>
      )}
    </div>
  );
}

interface ChoicesProps {
  sessionId: string;
  setting: Setting;
  onChosen: () => void;
}

function Choices({ sessionId, setting, onChosen }: ChoicesProps) {
  const { run, busy, error } = useAction();
  const choose = (value: string): void =>
    run(() => sync.call('configure', { sessionId, id: setting.id, value }).then(onChosen));

  return (
    <div className="setting-options" aria-busy={busy}>
      <Problem>{error && `Not changed. ${error}`}</Problem>
      {setting.options.map(({ value, name, description, unattended }) => (
        <button
          key={value}
          className="quiet"
          aria-pressed={value === setting.value}
          data-autofocus={value === setting.value || undefined}
          // The dialog opens under the pointer in the middle of a double click.
          onClick={({ detail }) => detail < 2 && choose(value)}
        >
          <strong dir="auto">{name}</strong>
          {unattended && <span className="badge asking">Acts without asking</span>}
          {typeof description === 'string' && <small dir="auto">{description}</small>}
        </button>
      ))}
    </div>
  );
}

/** For the session's heading, which stays in sight at any size. */
export function Unattended({ settings }: { settings: Setting[] }) {
  const names = settings
    .map(chosenOption)
    .flatMap(({ name, unattended }) => (unattended ? name : []));
  if (names.length === 0) return null;
  return (
    <span className="badge asking" title={names.join(', ')} data-unattended>
      <Icon name="alert" /> Acts without asking
    </span>
  );
}
