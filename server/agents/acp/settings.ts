import type * as acp from '@agentclientprotocol/sdk';
import * as v from 'valibot';
import type { Setting } from '../../../src/shared/model.ts';
import { isUnattended } from './modes.ts';

/** Gemini CLI offers its models in this form, which has since left the protocol. */
const ModelOffer = v.object({
  models: v.object({
    currentModelId: v.string(),
    availableModels: v.array(
      v.object({ modelId: v.string(), name: v.string(), description: v.nullish(v.string()) }),
    ),
  }),
});
type Models = v.InferOutput<typeof ModelOffer>['models'];

/** What an agent offers when it opens a session. */
export type Offer = Pick<acp.NewSessionResponse, 'modes' | 'configOptions'>;

/** A session's modes, models and configuration options, as one list. */
export class SessionSettings {
  #modes: acp.SessionModeState | undefined;
  #models: Models | undefined;
  #options: readonly acp.SessionConfigOption[] = [];

  get list(): Setting[] {
    const options = this.#options.flatMap((option) =>
      option.type === 'select' ? [fromOption(option)] : [],
    );
    if (this.#models && !options.some(({ category }) => category === 'model'))
      options.unshift(fromModels(this.#models));
    if (this.#modes && !this.#modeOption) options.unshift(fromModes(this.#modes));
    return options.map(withCurrentValue).toSorted((a, b) => rank(a) - rank(b));
  }

  /** An agent may offer its modes in both ways, and then the option is the one to use. */
  get #modeOption(): acp.SessionConfigOption | undefined {
    return this.#options.find(({ category, id }) => category === 'mode' || id === 'mode');
  }

  offer(offer: Offer): void {
    const { modes, configOptions } = offer;
    if (v.is(ModelOffer, offer)) this.#models = offer.models;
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
    } else if (id === 'model' && this.#models) {
      await agent.request('session/set_model', { sessionId, modelId: value });
      this.#models = { ...this.#models, currentModelId: value };
    } else {
      await agent.request('session/set_mode', { sessionId, modeId: value });
      this.setMode(value);
    }
  }
}

function rank({ category }: Setting): number {
  return category === 'mode' ? 0 : category === 'model' ? 1 : 2;
}

function fromModes({ currentModeId, availableModes }: acp.SessionModeState): Setting {
  const options = availableModes.map(({ id, ...mode }) => toChoice({ ...mode, value: id }, true));
  return { id: 'mode', name: 'Mode', category: 'mode', value: currentModeId, options };
}

function fromModels({ currentModelId, availableModels }: Models): Setting {
  const options = availableModels.map(({ modelId, ...model }) =>
    toChoice({ ...model, value: modelId }, false),
  );
  return { id: 'model', name: 'Model', category: 'model', value: currentModelId, options };
}

/** A value from the agent's own configuration need not be among those that it offers. */
function withCurrentValue(setting: Setting): Setting {
  const { value, category, options } = setting;
  if (options.some((option) => option.value === value)) return setting;
  return {
    ...setting,
    options: [toChoice({ value, name: value }, category === 'mode'), ...options],
  };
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
  const unattended = (isMode && isUnattended(value)) || undefined;
  return { value, name, description: description ?? undefined, unattended };
}
