import { abortable, Queue } from '../../../shared/async.ts';
import { ThroughlineError } from '../../../shared/errors.ts';
import type { FilePart, Json, Prompt } from '../../../shared/model.ts';
import { filesOf } from '../../../shared/prompts.ts';
import { parse } from '../../../shared/wire/http.ts';
import type { Transfer } from '../../connection/contract.ts';
import type { RpcChannel } from './channel.ts';
import { BLOCK_BYTES } from './protocol.ts';
import * as schemas from './schemas.ts';
import type { Shipment } from './uplink.ts';

/** The Host serves nothing else while too much of its answers is unread. */
const DOWNLOADS_AT_ONCE = 4;

/** Moves files over one connection. */
export class FileTransfers {
  readonly #channel: RpcChannel;
  /** What has left on this connection for a prompt that is yet to be sent, by session and file. */
  readonly #shipped = new Map<string, Shipment>();
  readonly #downloads = Array.from({ length: DOWNLOADS_AT_ONCE }, () => new Queue());

  constructor(channel: RpcChannel) {
    this.#channel = channel;
  }

  /** Resolves when the last bytes have left, so that the next file or the prompt follows at once. */
  async upload(session: string, file: string, data: Blob, transfer?: Transfer): Promise<Json> {
    const shipping = this.#channel.uplink.ship(data, 'put', { session, file }, transfer);
    this.#shipped.set(`${session}\n${file}`, await abortable(shipping, transfer?.signal));
    transfer?.progress(data.size);
    return file;
  }

  /** Calls `send` behind the prompt's files. Those of an earlier connection may not have arrived. */
  async before<T>(
    send: () => Promise<T>,
    session: string,
    { parts }: Prompt,
    files?: ReadonlyMap<string, Blob>,
  ): Promise<T> {
    const shipments: (Shipment | undefined)[] = [];
    for (const { id } of filesOf(parts)) {
      const [key, data] = [`${session}\n${id}`, files?.get(id)];
      if (data && !this.#shipped.has(key)) await this.upload(session, id, data);
      shipments.push(this.#shipped.get(key));
      this.#shipped.delete(key);
    }
    return send().catch(async (error) => {
      // A file's own failure says more than that it is missing.
      for (const shipment of shipments) await shipment?.arrived;
      throw error;
    });
  }

  async download(session: string, file: FilePart, { signal, progress }: Transfer): Promise<Blob> {
    const blocks: Blob[] = [];
    for (let start = 0, size = Infinity; start < size; progress(start)) {
      const queue = this.#downloads.shift()!;
      this.#downloads.push(queue);
      const asking = queue.run(async () => {
        signal.throwIfAborted();
        return this.#channel.request('get', {
          session,
          file: file.ref,
          start,
          length: BLOCK_BYTES,
        });
      });
      const block = parse(schemas.Block, await abortable(asking, signal), 'answer to get');
      ({ size } = block);
      if (block.bytes.size === 0 && start < size) {
        throw new ThroughlineError('host-error', 'The Host sent less than the whole file.');
      }
      blocks.push(block.bytes);
      start += block.bytes.size;
    }
    return new Blob(blocks, { type: file.mediaType ?? '' });
  }
}
