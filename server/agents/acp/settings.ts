import type * as acp from '@agentclientprotocol/sdk';
import type { Setting } from '../../../src/shared/model.ts';

/** ACP does not say which modes act without asking, so they are known by their ids. */
const UNATTENDED = /bypass|yolo|full.?access|accept.?edits|auto|danger|skip.?perm/i;

/** What an agent offers when it opens a session. */
export type Offer = Pick<acp.NewSessionResponse, 'modes' | 'configOptions'>;

/** A session's modes and configuration options, as one list. */
export class Settings {
  #modes: acp.SessionModeState | undefined;
  #options: readonly acp.SessionConfigOption[] = [];

  get list(): Setting[] {
    const options = this.#options.flatMap((option) =>
      option.type === 'select' ? [fromOption(option)] : [],
    );
    return this.#modes && !this.#modeOption ? [fromModes(this.#modes), ...options] : options;
  }

  /** An agent may offer its modes in both ways, and then the option is the one to use. */
  get #modeOption(): acp.SessionConfigOption | undefined {
    return this.#options.find(({ category, id }) => category === 'mode' || id === 'mode');
  }

  offer({ modes, configOptions }: Offer): void {
    this.#modes = modes ?? this.#modes;
    this.#options = configOptions ?? this.#options;
  }

  setMode(currentModeId: string): void {
    this.#modes &&= { ...this.#modes, currentModeId };
    const mode = this.#modeOption;
    this.#options = this.#options.map((option) =>
      option === mode && option.type === 'select'
        ? { ...option, currentValue: currentModeId }
        : option,
    );
  }

  async choose(
    agent: acp.ClientContext,
    sessionId: string,
    id: string,
    value: string,
  ): Promise<void> {
    if (this.#options.some((option) => option.id === id)) {
      this.offer(
        await agent.request('session/set_config_option', { sessionId, configId: id, value }),
      );
    } else {
      await agent.request('session/set_mode', { sessionId, modeId: value });
      this.setMode(value);
    }
  }
}

function fromModes({ currentModeId, availableModes }: acp.SessionModeState): Setting {
  const options = availableModes.map(({ id, ...mode }) => toChoice({ ...mode, value: id }, true));
  return { id: 'mode', name: 'Mode', category: 'mode', value: currentModeId, options };
}

function fromOption(option: acp.SessionConfigOption & { type: 'select' }): Setting {
  const { id, name, currentValue: value } = option;
  const category = option.category ?? (id === 'mode' ? id : undefined);
  const options = option.options
    .flatMap((entry) => ('group' in entry ? entry.options : [entry]))
    .map((choice) => toChoice(choice, category === 'mode'));
  return { id, name, category, value, options };
}

function toChoice({ value, name, description }: acp.SessionConfigSelectOption, isMode: boolean) {
  const unattended = (isMode && UNATTENDED.test(value)) || undefined;
  return { value, name, description: description ?? undefined, unattended };
}
