/** Where the app is served. A proxy may put it under a prefix, so no URL here starts with a slash. */
export const root = new URL('.', location.href);

/** Apps under different prefixes share an origin's storage, so each adds its prefix to its names. */
export const ownName = (name: string): string =>
  root.pathname === '/' ? name : `${name}@${root.pathname}`;
