// Any role that can connect to a database can hear its notifications. So what users and agents have
// said travels in them only under a key that lies in the Host's own tables.

import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import type { SqlTransaction } from '../stores/store.ts';

const CIPHER = 'aes-256-gcm';
const [NONCE_BYTES, TAG_BYTES] = [12, 16];

/** The first node to ask makes it. */
export async function sharedKey({ sql }: SqlTransaction): Promise<Buffer> {
  const [host] = await sql<{ secret: string }>`
    UPDATE host SET secret = coalesce(secret, ${randomBytes(32).toString('hex')}) RETURNING secret`;
  return Buffer.from(host?.secret ?? '', 'hex');
}

export function seal(key: Buffer, text: string): string {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, key, nonce);
  const parts = [nonce, cipher.update(text), cipher.final(), cipher.getAuthTag()];
  return Buffer.concat(parts).toString('base64');
}

/** Throws unless it was sealed with this key. */
export function unseal(key: Buffer, sealed: string): string {
  const bytes = Buffer.from(sealed, 'base64');
  const decipher = createDecipheriv(CIPHER, key, bytes.subarray(0, NONCE_BYTES));
  decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
  const text = decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES));
  return Buffer.concat([text, decipher.final()]).toString();
}
