// A double of Docker Cloud Sandboxes, as `sbx --cloud` shows it. The text of its errors is a guess.
import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { writeFiles } from '../../lab/laptop.mjs';
import { Fleet, matchesHost, Refusal } from './fleet.mjs';
import { pack, talk, unpack } from './messages.mjs';

const HOUR = 3600_000;
const STOPPING_MS = 300;
const SIZES = ['1 2g', '2 4g', '4 8g', '8 16g', '16 32g'];
const KIT_RULES = { claude: ['api.anthropic.com:443'], codex: ['api.openai.com:443'], shell: [] };
const ERROR_TEXTS = {
  auth: "unauthenticated: not logged in; run 'sbx login'",
  rate: 'resourceExhausted: rate limit exceeded',
  quota: 'resourceExhausted: concurrent sandbox quota exceeded',
  down: 'unavailable: dial tcp: connection refused',
  busy: 'failedPrecondition: the sandbox is changing state',
};
const text = { type: 'string' };
const flag = { type: 'boolean' };
const OPTIONS = {
  ...{ name: text, cpus: text, memory: text, ttl: text, 'on-timeout': text, 'image-ref': text },
  ...{ sandbox: text, resource: text, 'allow-network': { ...text, multiple: true }, json: flag, force: flag },
};

const millisecondsIn = (duration) => parseInt(duration) * { s: 1000, m: 60_000, h: HOUR }[duration.at(-1)];
const matches = (pattern, host, port) =>
  ['**', '0.0.0.0/0'].includes(pattern) || [host, `${host}:${port}`].some((name) => matchesHost(pattern, name));

class DockerCloud extends Fleet {
  version = '0.47.0';
  /** Allow rules of the whole account, which add to each sandbox's. */
  accountRules = [];
  /** By sandbox name and service. Removing a sandbox leaves them. */
  secrets = new Map();
  /** What `ls` prints in place of its answer. */
  listing = undefined;

  find(reference) {
    const vm = this.live.find(({ name, id }) => reference === name || reference === `sbx_${id}`);
    if (!vm) throw new Error(`notFound: sandbox "${reference}" not found`);
    return vm;
  }

  statusOf = (vm) => (vm.status === 'stopped' && Date.now() < vm.stoppedBy ? 'stopping' : vm.status);

  ls() {
    const rowOf = (vm) => ({
      ...{ name: vm.name, id: `sbx_${vm.id}`, agent: vm.kit, status: this.statusOf(vm), cpus: vm.cpus },
      ...{ memory_mib: vm.cpus * 2048, image: vm.imageRef ?? vm.kit, created_at: new Date(vm.createdAt).toISOString() },
      expires_at: vm.expiresAt ? new Date(vm.expiresAt).toISOString() : null,
    });
    return this.listing ?? JSON.stringify({ sandboxes: this.live.map(rowOf) });
  }

  async createSandbox([kit], { name, cpus, memory, ttl = '1h', ...flags }) {
    if (!/^[a-z\d][a-z\d-]{0,61}[a-z\d]$/i.test(name) || this.live.some((vm) => vm.name === name))
      throw new Error(`invalidArgument: the name "${name}" is invalid or taken`);
    if (!SIZES.includes(`${cpus} ${memory}`)) throw new Error('invalidArgument: unsupported size');
    const attached = [...this.secrets].filter(([key]) => key.startsWith(`${name} `));
    const vm = await this.create(Math.min(millisecondsIn(ttl), this.ceilingMs), {
      ...{ name, kit, cpus: Number(cpus), imageRef: flags['image-ref'], rules: flags['allow-network'] ?? [] },
      onExpiry: flags['on-timeout'] ?? 'delete',
      secrets: Object.fromEntries(attached.map(([key, secret]) => [key.split(' ')[1], secret])),
      // From 0.43, the proxy passes no key to a vendor but the one that it holds.
      dropsOwnKeys: this.version >= '0.43',
      allows: (host, port) =>
        [...vm.rules, ...this.accountRules, ...(KIT_RULES[kit] ?? [])].some((rule) => matches(rule, host, port)),
    });
    return `sbx_${vm.id}`;
  }

  ttl(args) {
    const vm = this.find(args.at(-1));
    const ceiling = vm.createdAt + this.ceilingMs;
    if (args.length > 1) {
      if (!/^\+[1-9]\d*[smh]$/.test(args[0])) throw new Error('invalidArgument: the duration must be positive');
      const wanted = vm.expiresAt + millisecondsIn(args[0]);
      if (wanted > ceiling) throw new Error('invalidArgument: past the 24h ceiling');
      vm.expireAt(wanted);
    }
    const secondsTo = (time) => Math.max(0, Math.floor((time - Date.now()) / 1000));
    return JSON.stringify({ expires_in_seconds: secondsTo(vm.expiresAt), max_remaining_seconds: secondsTo(ceiling) });
  }

  /** From 0.45 a removal asks first, and with no terminal that counts as "no". */
  requireConfirmed(force) {
    if (!force && this.version >= '0.45') throw new Error('confirmation required: use --force');
  }

  policy([verb, , pattern], { sandbox, resource, force }) {
    if (!['allow', 'rm'].includes(verb) || !sandbox) throw new Error('This would change the whole account.');
    const vm = this.find(sandbox);
    if (verb === 'allow') {
      // Before 0.45, a host's rule came with one for every address.
      vm.rules = [...vm.rules, pattern, ...(this.version < '0.45' ? ['0.0.0.0/0'] : [])];
      return;
    }
    this.requireConfirmed(force);
    if (!vm.rules.includes(resource)) throw new Error(`notFound: rule "${resource}" not found`);
    vm.rules = vm.rules.filter((rule) => rule !== resource);
  }

  async secret([verb, service], { sandbox, force }, readInput) {
    if (!sandbox) throw new Error('This would change the whole account.');
    const key = `${sandbox} ${service}`;
    if (verb === 'rm') {
      this.requireConfirmed(force);
      if (!this.secrets.delete(key)) throw new Error('notFound: secret not found');
      return;
    }
    if (this.secrets.has(key) && !force) throw new Error('alreadyExists: the secret exists');
    this.secrets.set(key, (await readInput()).trim());
    const vm = this.live.find(({ name }) => name === sandbox);
    if (vm?.secrets[service]) vm.secrets[service] = this.secrets.get(key);
  }

  /** `exec` is the only way to start a stopped sandbox, which then lives for the default hour. */
  exec([reference, ...command], onMessage) {
    const vm = this.find(reference);
    if (this.statusOf(vm) === 'stopped') {
      this.requireQuota();
      vm.start(Math.min(HOUR, vm.createdAt + this.ceilingMs - Date.now()));
    }
    if (vm.status !== 'running') throw new Refusal('busy');
    return vm.run(command, onMessage);
  }

  async answer([cloud, verb, ...rest], readInput) {
    if (cloud === 'version') return `sbx version: v${this.version}`;
    if (cloud !== '--cloud' || this.version < '0.42') throw new Error('unknown flag: --cloud');
    const { values, positionals } = parseArgs({ args: rest, options: OPTIONS, allowPositionals: true });
    const stop = (vm) => {
      if (vm.status === 'running') vm.stoppedBy = Date.now() + STOPPING_MS;
      vm.stop();
    };
    const remove = (vm) => {
      this.requireConfirmed(values.force);
      return this.statusOf(vm) === 'stopping' ? Promise.reject(new Refusal('busy')) : vm.destroy();
    };
    const verbs = {
      ls: ['list', () => this.ls()],
      create: ['create', () => this.createSandbox(positionals, values)],
      ttl: ['ttl', () => this.ttl(positionals)],
      stop: ['stop', () => stop(this.find(positionals[0]))],
      rm: ['remove', () => remove(this.find(positionals[0]))],
      policy: ['network', () => this.policy(positionals, values)],
      secret: ['secret', () => this.secret(positionals, values, readInput)],
    };
    return this.serve(...verbs[verb]);
  }

  handleConnection(socket) {
    const early = [];
    let command, inputEnded;
    const ended = new Promise((resolve) => (inputEnded = resolve));
    const finish = (message) => {
      say(message);
      socket.end();
    };
    const fail = (code) => (error) =>
      finish({
        stderr: pack(`ERROR: ${error instanceof Refusal ? ERROR_TEXTS[error.message] : error.message}\n`),
        code,
      });
    const fromVm = (message) => {
      if (message.isCut) fail(125)(new Error('unexpected EOF'));
      else if ('code' in message) finish(message);
      else say(message);
    };
    const say = talk(socket, (message) => {
      const { args } = message;
      if (message.isEnd) inputEnded();
      if (!args) return command ? command.say(message) : early.push(message);
      const readInput = () => ended.then(() => early.map(({ input = '' }) => unpack(input)).join(''));
      if (args[1] !== 'exec')
        return this.answer(args, readInput).then((out) => finish({ stdout: pack(out ?? ''), code: 0 }), fail(1));
      this.serve('exec', () => this.exec(args.slice(args[2] === '-i' ? 3 : 2), fromVm)).then((started) => {
        command = started;
        early.forEach(command.say);
      }, fail(125));
    });
    socket.on('close', () => command?.kill());
  }
}

/** `env` gives a laptop its `sbx`. */
export async function startDockerCloud(folder, model) {
  const cloud = new DockerCloud(folder, model);
  await cloud.open();
  const socket = join(folder, 'api.sock');
  const program = join(import.meta.dirname, 'sbx.mjs');
  const server = createServer((client) => cloud.handleConnection(client));
  await once(server.listen(socket).unref(), 'listening');
  writeFiles(folder, { 'bin/sbx': `#!/bin/sh\nexec node '${program}' '${socket}' "$@"\n` });
  chmodSync(join(folder, 'bin/sbx'), 0o755);
  return Object.assign(cloud, { env: ({ PATH }) => ({ PATH: `${join(folder, 'bin')}:${PATH}` }) });
}
