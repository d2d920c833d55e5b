import { createHash } from 'node:crypto';
import { listAt, parseRow } from '../../system/json-rows';
import type { ForeignItemFilter } from '../provider';
import { encryptedContentOf, withoutEncrypted } from './encrypted-items';

const digestOf = (content: string): string => createHash('sha256').update(content).digest('base64');

/** The encrypted items of a conversation that the key's account can't read. The account's own items stay. */
export class ForeignItems implements ForeignItemFilter {
  private readonly digests = new Set<string>();

  /** The API names no item, so every one in a refused request counts. */
  learnFrom(body: Buffer, errorBody: string): boolean {
    if (!errorBody.includes('invalid_encrypted_content')) return false;
    const known = this.digests.size;
    for (const item of listAt(parseRow(body), 'input')) {
      const content = encryptedContentOf(item);
      if (content !== undefined) this.digests.add(digestOf(content));
    }
    return this.digests.size > known;
  }

  removeFrom(body: Buffer): Buffer {
    const request = this.digests.size > 0 ? parseRow(body) : undefined;
    if (!Array.isArray(request?.input)) return body;
    const input = withoutEncrypted(request.input, (content) => this.digests.has(digestOf(content)));
    return Buffer.from(JSON.stringify({ ...request, input }));
  }
}
