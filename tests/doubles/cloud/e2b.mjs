// A double of E2B's API and of the daemon in its VMs, for the real SDK to talk to. The text of its errors is a guess.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { buildReady, buildRequested, connection, details, failure } from './e2b-answers.mjs';
import { Fleet, matchesHost, Refusal } from './fleet.mjs';

export const E2B_KEY = 'e2b_0000000000000000000000000000000000dummy';
const HOUR = 3600_000;
const DEFAULT_SECONDS = 300;
/** Small, so that a listing takes several pages. */
const PAGE = 2;
const FAILURES = {
  auth: [401, 'Invalid API key'],
  rate: [429, 'Rate limit exceeded'],
  quota: [429, 'You have reached the maximum number of concurrent E2B sandboxes (20)'],
  down: [502, 'Bad gateway'],
};

const refuse = (status, message) => Object.assign(new Error(message), { status });

/** A frame of the Connect protocol: a flag byte, a length, and JSON. */
function frame(flag, value) {
  const body = Buffer.from(JSON.stringify(value));
  const header = Buffer.of(flag, 0, 0, 0, 0);
  header.writeUInt32BE(body.length, 1);
  return Buffer.concat([header, body]);
}

class E2b extends Fleet {
  key = E2B_KEY;
  templates = new Map();
  /** The VMs that a listing leaves out although they exist, as one can that changes state between two pages. */
  unlisted = new Set();
  #commands = [];

  find(id, status) {
    const vm = this.live.find((each) => each.id === id);
    if (!vm || (status && vm.status !== status)) throw refuse(404, `sandbox "${id}" not found`);
    return vm;
  }

  lifeOf({ timeout = DEFAULT_SECONDS }) {
    const hours = Math.ceil(this.ceilingMs / HOUR);
    if (timeout * 1000 > hours * HOUR) throw refuse(400, `Timeout cannot be greater than ${hours} hours`);
    return Math.min(timeout * 1000, this.ceilingMs);
  }

  setTimeout(vm, body) {
    vm.expireAt(Math.min(Date.now() + this.lifeOf(body), vm.startedAt + this.ceilingMs));
  }

  async createSandbox(body) {
    const { templateID: template, metadata = {}, network = {}, autoPause } = body;
    if (!this.templates.get(template)?.recipe) throw refuse(404, `template '${template}' not found`);
    const vm = await this.create(this.lifeOf(body), {
      ...{ template, metadata, network, name: metadata.name ?? '', cpus: this.templates.get(template).cpuCount },
      ...{ onExpiry: autoPause ? 'stop' : 'delete', isPublic: network.allowPublicTraffic !== false },
      allows: (host) =>
        !vm.network.denyOut?.includes('0.0.0.0/0') || vm.network.allowOut.some((rule) => matchesHost(rule, host)),
    });
    return connection(vm);
  }

  connect(vm, body) {
    if (vm.status === 'stopped') {
      this.requireQuota();
      vm.start(this.lifeOf(body));
    } else if (Date.now() + this.lifeOf(body) > vm.expiresAt) this.setTimeout(vm, body);
    return connection(vm);
  }

  page(query, response) {
    const wanted = [...new URLSearchParams(query.get('metadata') ?? '')];
    const isListed = (vm) =>
      vm.startedAt && !this.unlisted.has(vm) && wanted.every(([key, value]) => vm.metadata[key] === value);
    const all = this.live.filter(isListed);
    const start = Number(query.get('nextToken'));
    if (all.length > start + PAGE) response.setHeader('x-next-token', start + PAGE);
    return all.slice(start, start + PAGE).map(details);
  }

  api(route, query, body, response) {
    const id = /\/(?:sandboxes|templates)\/([^/]+)/.exec(route)?.[1];
    const pause = () =>
      this.find(id).status === 'stopped' ? Promise.reject(refuse(409, 'already paused')) : this.find(id).stop();
    const routes = {
      'GET /v2/sandboxes': ['list', () => this.page(query, response)],
      'GET /sandboxes/ID': ['list', () => details(this.find(id))],
      'POST /v2/sandboxes': ['create', () => this.createSandbox(body)],
      'POST /v2/sandboxes/ID/connect': ['exec', () => this.connect(this.find(id), body)],
      'POST /sandboxes/ID/timeout': ['ttl', () => this.setTimeout(this.find(id, 'running'), body)],
      'POST /sandboxes/ID/pause': ['stop', pause],
      'PUT /sandboxes/ID/network': [
        'network',
        () => {
          this.find(id, 'running').network = body;
        },
      ],
      'DELETE /sandboxes/ID': ['remove', () => this.find(id).destroy()],
      'POST /v3/templates': [
        'build',
        () => {
          this.templates.set(body.name, body);
          return buildRequested(body.name);
        },
      ],
      'POST /v2/templates/ID/builds/build': [
        'build',
        () => {
          this.templates.get(id).recipe = body;
        },
      ],
      'GET /templates/ID/builds/build/status': ['build', () => buildReady(id)],
    };
    return this.serve(...routes[route.replace(`/${id}`, '/ID')]);
  }

  /** The daemon in a VM. A command outlives the stream that started it. */
  envd(method, { headers }, bytes, response) {
    const vm = this.live.find(({ id, status }) => id === headers['e2b-sandbox-id'] && status === 'running');
    if (!vm) throw refuse(502, 'The sandbox was not found');
    if (method === 'health') return undefined;
    if (headers['x-access-token'] !== connection(vm).envdAccessToken) throw refuse(401, 'invalid access token');
    const { process: target, input } = JSON.parse(bytes.subarray(method === 'Start' ? 5 : 0));
    if (method === 'SendInput') this.#commands[target.pid - 1].say({ input: input.stdin });
    if (method === 'SendSignal') this.#commands[target.pid - 1].kill();
    if (method !== 'Start') return {};
    const send = (event) => response.write(frame(0, { event }));
    response.writeHead(200, { 'content-type': 'application/connect+json' });
    // A login shell would take the lab's PATH away.
    const command = vm.run([target.cmd, ...target.args.filter((arg) => arg !== '-l')], ({ code, isCut, ...data }) => {
      if (isCut) return response.destroy();
      if (code === undefined) return send({ data });
      send({ end: { exitCode: code, exited: true, status: `exit status ${code}` } });
      response.end(frame(2, {}));
    });
    send({ start: { pid: this.#commands.push(command) } });
  }

  async handleRequest(request, response) {
    const { pathname, searchParams } = new URL(request.url, 'http://double');
    const json = (status, value) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value));
    try {
      const bytes = await buffer(request);
      const method = /^\/(?:process\.Process\/)?(Start|SendInput|SendSignal|health)$/.exec(pathname)?.[1];
      if (!method && request.headers['x-api-key'] !== this.key) throw new Refusal('auth');
      const answer = await (method
        ? this.envd(method, request, bytes, response)
        : this.api(`${request.method} ${pathname}`, searchParams, JSON.parse(bytes.toString() || '{}'), response));
      if (answer !== undefined) json(200, answer);
      else if (!response.headersSent) response.writeHead(204).end();
    } catch (error) {
      const [status, message] =
        error instanceof Refusal ? FAILURES[error.message] : [error.status ?? 500, error.message];
      json(status, failure(status, message));
    }
  }
}

/** `env` points a laptop's SDK at it. */
export async function startE2b(folder, model) {
  const cloud = new E2b(folder, model);
  await cloud.open();
  const server = createServer(
    { requestTimeout: 0, keepAliveTimeout: 600_000 },
    (request, response) => void cloud.handleRequest(request, response),
  );
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  return Object.assign(cloud, { url, env: () => ({ E2B_API_URL: url, E2B_SANDBOX_URL: url }) });
}
