// The bodies that the E2B double answers with. A test holds them to the API's types, which the SDK exports.

/** @typedef {import('e2b').components['schemas']} Schemas */
/** @typedef {{ id: string, template: string, status: string, cpus: number, metadata: Record<string, string>, startedAt: number, expiresAt: number }} Vm */

const COMMON = { clientID: 'double', envdVersion: '0.5.4' };

/** @type {(vm: Vm) => Schemas['Sandbox']} */
export const connection = (vm) => ({
  ...COMMON,
  sandboxID: vm.id,
  templateID: vm.template,
  envdAccessToken: `token-${vm.id}`,
});

/** @type {(vm: Vm) => Schemas['ListedSandbox'] & Schemas['SandboxDetail']} */
export const details = (vm) => ({
  ...COMMON,
  ...{ sandboxID: vm.id, templateID: vm.template, metadata: vm.metadata },
  ...{ cpuCount: vm.cpus, memoryMB: vm.cpus * 2048, diskSizeMB: 20_480 },
  ...{ startedAt: new Date(vm.startedAt).toISOString(), endAt: new Date(vm.expiresAt).toISOString() },
  state: vm.status === 'stopped' ? 'paused' : 'running',
});

/** @type {(name: string) => Schemas['TemplateRequestResponseV3']} */
export const buildRequested = (name) => ({
  templateID: name,
  buildID: 'build',
  aliases: [name],
  names: [name],
  tags: [],
  public: false,
});

/** @type {(name: string) => Schemas['TemplateBuildInfo']} */
export const buildReady = (name) => ({ templateID: name, buildID: 'build', status: 'ready', logs: [], logEntries: [] });

/** @type {(code: number, message: string) => Schemas['Error']} */
export const failure = (code, message) => ({ code, message });
