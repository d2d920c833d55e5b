// One repo on a forge, through git's HTTP protocol, which is the same on all of them.
import { LidhopError } from '../../shared/model/errors';
import { repoUrlOf } from '../../shared/model/push';
import { clip, plainLine } from '../../shared/text/plain-text';
import { ByteReader } from '../system/byte-reader';
import type { Bytes } from '../system/run';
import { type Forge, type ForgeAnswer, type ForgeRequest, TRANSFER_SILENCE_MS } from './connection';
import { PACK_HEADER_BYTES, objectCountOf } from './pack-commits';
import { DATA_BAND, FLUSH, lineOf, packet, readPackets } from './pkt-line';

export type GitService = 'git-upload-pack' | 'git-receive-pack';

export class RemoteRepo {
  readonly url: string;

  constructor(
    readonly forge: Forge,
    readonly path: string,
  ) {
    this.url = repoUrlOf({ baseUrl: forge.baseUrl, repo: path });
  }

  private async failure(answer: ForgeAnswer): Promise<LidhopError> {
    const { status, headers } = answer;
    const text = await this.forge.readText(answer);
    const said = headers['content-type']?.startsWith('text/plain') ? clip(plainLine(text.trim()), 200) : '';
    const answered = `${status}${said && `: ${said}`}`;
    const hint = `Save a token that may write to the repo, with \`lidhop key set git --base-url ${this.forge.baseUrl}\`.`;
    const rejected = (message: string): LidhopError => new LidhopError('key_rejected', message, hint);
    if (status === 401) return rejected(`${this.forge.baseUrl} rejected the token (${answered}).`);
    if (status === 403) return rejected(`The token may not write to ${this.url} (${answered}).`);
    if (status === 404) return rejected(`There is no repo ${this.url}, or the token may not see it.`);
    if (status === 429 || status >= 500)
      return new LidhopError('forge_unreachable', `${this.url} answered ${answered}.`);
    if (status >= 300 && status < 400) {
      const message = `${this.url} redirects to another address, and the token follows no redirect.`;
      return new LidhopError(
        'push_unavailable',
        message,
        'If the repo has moved, update it with `git remote set-url origin`.',
      );
    }
    return new LidhopError('push_unavailable', `${this.url} did not answer as a git repo (${answered}).`);
  }

  private async request(path: string, type: string, request: Partial<ForgeRequest>): Promise<Bytes> {
    const answer = await this.forge.send({ ...request, url: `${this.url}.git/${path}`, protocol: 'git' });
    if (answer.status === 200 && answer.headers['content-type']?.startsWith(type)) return answer.body;
    throw await this.failure(answer);
  }

  advertisement(service: GitService, headers?: ForgeRequest['headers']): Promise<Bytes> {
    return this.request(`info/refs?service=${service}`, `application/x-${service}-advertisement`, { headers });
  }

  call(service: GitService, body: Bytes, headers?: ForgeRequest['headers']): Promise<Bytes> {
    const accept = `application/x-${service}-result`;
    return this.request(service, accept, {
      headers: { ...headers, accept, 'content-type': `application/x-${service}-request` },
      body,
      silenceMs: TRANSFER_SILENCE_MS,
    });
  }

  /** Where those of these refs that exist point now. It fails unless the token may push. */
  async currentRefs(names: readonly string[]): Promise<Map<string, string>> {
    const reader = new ByteReader(await this.advertisement('git-receive-pack'));
    const refs = new Map<string, string>();
    try {
      // The service's name comes first, with a flush of its own.
      for (let section = 0; section < 2; section++) {
        for await (const content of readPackets(reader)) {
          const [oid = '', name = ''] = lineOf(content).split(/[ \0]/);
          if (names.includes(name)) refs.set(name, oid);
        }
      }
    } finally {
      await reader.close();
    }
    return refs;
  }

  /**
   * Whether the branch tip `tip` is in the history of one of `commits`. The forge is asked for the tip by a client that has
   * those commits, and it then has no object to send.
   */
  async isAncestor(tip: string, commits: readonly string[]): Promise<boolean> {
    const format = tip.length === 64 ? ' object-format=sha256' : '';
    const body = Buffer.concat([
      packet(`want ${tip} multi_ack_detailed side-band-64k no-progress${format}\n`),
      FLUSH,
      ...commits.map((commit) => packet(`have ${commit}\n`)),
      packet('done\n'),
    ]);
    const reader = new ByteReader(await this.call('git-upload-pack', [body], { 'content-length': body.length }));
    let pack = Buffer.alloc(0);
    try {
      for await (const content of readPackets(reader)) {
        if (content[0] === DATA_BAND) pack = Buffer.concat([pack, content.subarray(1)]);
        if (pack.length >= PACK_HEADER_BYTES) break;
      }
    } finally {
      await reader.close();
    }
    return objectCountOf(pack) === 0;
  }
}
