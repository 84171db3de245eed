/** Where the app is served. A proxy may put it under a prefix, so no URL here starts with a slash. */
export const root = new URL('.', location.href);
