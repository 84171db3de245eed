import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeDataFolder } from './data-folder.ts';

/** A token without what copying and saving add: spaces, line ends and invisible marks. */
export function cleanToken(text: string): string {
  return text
    .replace(/\p{Cf}/gu, '')
    .trim()
    .normalize();
}

/** The token in a data folder's `token` file, which is made at first use. */
export function keptToken(folder: string): string {
  const file = join(folder, 'token');
  try {
    makeDataFolder(folder);
    const kept = existsSync(file) && cleanToken(decode(readFileSync(file)));
    const token = kept || randomBytes(32).toString('hex');
    if (!kept) writeFileSync(file, `${token}\n`, { mode: 0o600 });
    chmodSync(file, 0o600);
    return token;
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    throw new Error(`Cannot keep the token in ${file} (${code}). Choose a folder with --data.`, {
      cause,
    });
  }
}

/** Windows PowerShell's `>` writes UTF-16. */
function decode(bytes: Buffer): string {
  return bytes.toString(bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf16le' : 'utf8');
}
