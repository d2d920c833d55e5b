import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer, request as httpRequest } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { join } from 'node:path';
import { writeFiles } from '../../lab/laptop.mjs';
import { LAB } from '../../lab/places.mjs';
import { runOk } from '../../lab/processes.mjs';
import { Vm } from './vm.mjs';

const VENDORS = { 'api.anthropic.com': 'anthropic', 'api.openai.com': 'openai' };

/** A failure that a double was told to give. Each provider has its own words for it. */
export class Refusal extends Error {}

export const matchesHost = (pattern, host) =>
  pattern === host || (pattern.startsWith('*.') && host.endsWith(pattern.slice(1)));

/** What both doubles share: an account's VMs, its firewall and proxy, and the faults that a test asks for. */
export class Fleet {
  vms = [];
  /** Every request, by kind: list, create, exec, ttl, stop, remove, network or secret. */
  requests = [];
  quota = 10;
  ceilingMs = 24 * 3600_000;
  /** While it is set, every request fails in this way: "auth", "rate" or "down". */
  outage = undefined;
  /** What new VMs lack and have, and the ports of the lab's loopback that they reach. */
  image = { without: [], files: {}, ports: [] };
  #faults = [];

  constructor(folder, model) {
    Object.assign(this, { folder, model });
  }

  async open() {
    writeFiles(this.folder, { '.keep': '' });
    const names = Object.keys(VENDORS).map((host) => `DNS:${host}`);
    const args =
      'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=double';
    await runOk('openssl', [...args.split(' '), '-addext', `subjectAltName=${names}`], {
      cwd: this.folder,
      env: { PATH: `${LAB}/bin` },
    });
  }

  get live() {
    return this.vms.filter(({ status }) => status !== 'gone');
  }

  vmOf(id) {
    return this.live.find(({ name }) => name.endsWith(`-${id}`));
  }

  /** The next `times` requests of this kind fail. With `afterwards`, they are carried out first, and only the answer is lost. */
  fail(kind, fault, { times = 1, afterwards = false } = {}) {
    this.#faults.push(...Array.from({ length: times }, () => ({ kind, fault, afterwards })));
  }

  async serve(kind, work) {
    this.requests.push(kind);
    if (this.outage) throw new Refusal(this.outage);
    const planned = this.#faults.findIndex((each) => each.kind === kind);
    if (planned < 0) return work();
    const [{ fault, afterwards }] = this.#faults.splice(planned, 1);
    if (afterwards) await work();
    throw new Refusal(fault);
  }

  requireQuota() {
    if (this.live.filter(({ status }) => status !== 'stopped').length >= this.quota) throw new Refusal('quota');
  }

  /** `facts` has `name`, `onExpiry`, and `allows(host, port)`. */
  async create(lifeMs, facts) {
    this.requireQuota();
    const id = randomBytes(6).toString('hex');
    const vm = new Vm(join(this.folder, id), { id, secrets: {}, ...facts });
    this.vms.push(vm);
    await vm.boot({ ...this.image, proxy: this.#proxyFor(vm), certificate: join(this.folder, 'cert.pem') });
    vm.start(lifeMs);
    return vm;
  }

  /** The internet as a VM has it. Every allowed site says "reached", and the vendors' APIs are the scripted model. */
  #proxyFor(vm) {
    const [key, cert] = ['key.pem', 'cert.pem'].map((name) => readFileSync(join(this.folder, name)));
    const vendor = createTlsServer({ key, cert }, (request, response) => {
      const secret = vm.secrets[VENDORS[request.headers.host]];
      const headers = { ...request.headers, ...(secret && { 'x-api-key': secret, authorization: `Bearer ${secret}` }) };
      if (!secret && vm.dropsOwnKeys) return response.writeHead(401).end('{"error":{"message":"no key was sent"}}');
      const upstream = httpRequest(this.model.url + request.url, { method: request.method, headers }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
      );
      request.pipe(upstream.on('error', () => response.destroy()));
    });
    return createServer((request, response) => {
      const { hostname, port } = new URL(request.url);
      const isAllowed = vm.allows(hostname, Number(port || 80));
      response.writeHead(isAllowed ? 200 : 403).end(isAllowed ? 'reached' : 'blocked');
    }).on('connect', (request, socket) => {
      const [host, port] = request.url.split(':');
      socket.on('error', () => undefined);
      if (!VENDORS[host] || !vm.allows(host, Number(port))) return socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      vendor.emit('connection', socket);
    });
  }

  close() {
    for (const vm of this.live) vm.destroy();
  }
}
