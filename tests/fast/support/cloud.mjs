// A cloud provider in this process. Each of its VMs is a `FakeHost`, and so runs the real gate and warden.
import { PROVIDERS } from '../../../shared/model/cloud-providers';
import { LidhopError } from '../../../shared/model/errors';
import { MINUTE } from '../../../shared/text/quantities';
import { FakeHost } from './host.mjs';

class FakeVm {
  status = 'stopped';
  expiresAt = null;
  starts = 0;
  #expiry;
  #poweredOff;

  constructor(clock, order, handle) {
    Object.assign(this, { clock, order, handle, host: new FakeHost(clock), createdAt: clock.now() });
  }

  /** The warden's state, as it is on the VM's disk. */
  get state() {
    return this.host.stateOf(this.order.id);
  }

  get sandbox() {
    return this.host.sandbox(this.order.id);
  }

  async start(lifeMs) {
    await this.#poweredOff;
    Object.assign(this, { status: 'running', starts: this.starts + 1, startedAt: this.clock.now() });
    this.expireIn(lifeMs);
  }

  expireIn(lifeMs) {
    this.#expiry?.cancel();
    this.#expiry = this.clock.after(lifeMs, () => this.stop());
    this.expiresAt = this.clock.now() + lifeMs;
  }

  stop() {
    this.#expiry?.cancel();
    Object.assign(this, { status: 'stopped', expiresAt: null });
    this.#poweredOff = this.host.restart();
    return this.#poweredOff;
  }
}

/** It keeps to what `PROVIDERS` declares of the provider that it stands for. */
export class FakeCloud {
  vms = [];
  quota = Infinity;
  /** By the name of a `Provider` method, the error code that it fails with. `all` is for every method. */
  faults = {};
  /** What the provider's proxy holds, by agent, and the hosts that the last VM's firewall allows. */
  secrets = {};
  allowed = null;
  #created = 0;

  constructor(clock, providerName) {
    const facts = PROVIDERS[providerName];
    Object.assign(this, { clock, facts, ceilingMs: facts.ceilingMs });
    const methods = {
      check: () => [],
      list: () => this.vms.map((vm) => this.#listed(vm)),
      create: (order) => this.#create(order),
      lengthen: (listed, lifeMs) => this.#lengthen(this.#vm(listed), lifeMs),
      stop: (listed) => this.#vm(listed).stop(),
      remove: (listed) => this.#remove(this.#vm(listed)),
      setNetwork: (_, allowed) => void (this.allowed = allowed?.map(({ host }) => host) ?? null),
      ...(facts.lifeAtRestartMs === null && { shorten: (listed, lifeMs) => this.#vm(listed).expireIn(lifeMs) }),
    };
    this.provider = { shellOf: (listed) => ({ openPipe: () => this.#openPipe(this.#vm(listed)) }) };
    if (providerName === 'docker-cloud') {
      this.provider.secrets = {
        hold: async (_, agent, key) => void (this.secrets[agent] = key),
        forget: async (_, agent) => void delete this.secrets[agent],
      };
    }
    for (const [name, method] of Object.entries(methods)) {
      this.provider[name] = async (...args) => {
        this.#failIfTold(name);
        return method(...args);
      };
    }
  }

  /** For `createEngine`. */
  engineOptions = {
    providerOf: () => this.provider,
    async openGate({ shell, connection }) {
      const pipe = await shell.openPipe();
      connection.signal.addEventListener('abort', pipe.close);
      return pipe;
    },
  };

  #vm = ({ handle }) => this.vms.find((vm) => vm.handle === handle);

  #listed({ order: { maker, agent, id, size }, handle, status, expiresAt }) {
    return { maker, agent, id, size, handle, status, expiresAt };
  }

  #failIfTold(name) {
    const code = this.faults[name] ?? this.faults.all;
    if (code) throw new LidhopError(code, `The provider failed at ${name}.`);
  }

  async #create(order) {
    if (this.vms.length >= this.quota) throw new LidhopError('quota_reached', 'The account has no room for a VM.');
    const vm = new FakeVm(this.clock, order, `vm-${this.#created++}`);
    this.vms.push(vm);
    await vm.start(order.lifeMs);
    this.#failIfTold('answerToCreate');
    return this.#listed(vm);
  }

  #msToCeiling(vm) {
    return (this.facts.isCeilingPerRun ? vm.startedAt : vm.createdAt) + this.ceilingMs - this.clock.now();
  }

  #lengthen(vm, lifeMs) {
    const leftMs = Math.max(vm.expiresAt - this.clock.now(), Math.min(lifeMs, this.#msToCeiling(vm)));
    vm.expireIn(leftMs);
    return leftMs;
  }

  async #remove(vm) {
    await vm.stop();
    this.vms = this.vms.filter((other) => other !== vm);
  }

  async #openPipe(vm) {
    this.#failIfTold('connect');
    if (vm.status === 'stopped') {
      await vm.start(this.facts.lifeAtRestartMs ?? 5 * MINUTE);
      if (vm.expiresAt - this.clock.now() > this.#msToCeiling(vm)) vm.expireIn(this.#msToCeiling(vm));
    }
    return vm.host.openPipe();
  }
}
