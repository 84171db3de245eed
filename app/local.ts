// Web Storage throws when it is full or blocked, and the app works without it.

/** `localStorage` is shared by all tabs. `sessionStorage` is one tab's, and outlives a reload. */
type Area = 'localStorage' | 'sessionStorage';

export function readLocal(key: string, area: Area = 'localStorage'): string | undefined {
  try {
    return globalThis[area].getItem(key) ?? undefined;
  } catch {
    return undefined;
  }
}

/** An empty value removes the key. Returns whether it was written. */
export function writeLocal(key: string, value: string, area: Area = 'localStorage'): boolean {
  try {
    if (value) globalThis[area].setItem(key, value);
    else globalThis[area].removeItem(key);
    return true;
  } catch {
    return false;
  }
}

export function localKeys(prefix: string, area: Area = 'localStorage'): string[] {
  try {
    return Object.keys(globalThis[area]).filter((key) => key.startsWith(prefix));
  } catch {
    return [];
  }
}

export function clearLocal(prefix: string): void {
  for (const area of ['localStorage', 'sessionStorage'] as const) {
    for (const key of localKeys(prefix, area)) writeLocal(key, '', area);
  }
}

/** Reads what `JSON.stringify` wrote. A damaged value counts as absent. */
export function readJson<T>(key: string, area?: Area): T | undefined {
  try {
    return (JSON.parse(readLocal(key, area) ?? 'null') as T | null) ?? undefined;
  } catch {
    return undefined;
  }
}
