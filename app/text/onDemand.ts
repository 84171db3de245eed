import { useEffect } from 'react';
import { useStore } from 'throughline/react';
import { createStore } from '../store.ts';

/** Makes a hook that loads a module when it is first needed, and returns it once it is there. */
export function onDemand<Module>(load: () => Promise<Module>) {
  const loaded = createStore<Module | undefined>(undefined);

  return function useModule(needed: boolean): Module | undefined {
    const module = useStore(loaded);
    useEffect(() => {
      // After an update an old tab cannot load it. The text then shows as it was written.
      if (needed && !module) load().then(loaded.set, () => {});
    }, [needed, module]);
    return needed ? module : undefined;
  };
}
