import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** A data folder often lies in a project, where `git add .` would publish the token and the chats. */
export function makeDataFolder(folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const ignored = join(folder, '.gitignore');
  if (existsSync(ignored)) return;
  writeFileSync(ignored, '/.gitignore\n/token\n/lock\n/host.db*\n', { mode: 0o600 });
}
