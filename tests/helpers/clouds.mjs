import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { startDockerCloud } from '../doubles/cloud/docker-cloud.mjs';
import { E2B_KEY, startE2b } from '../doubles/cloud/e2b.mjs';
import { CLI, has, read, scene, until, writeFiles } from './index.mjs';

export const PROVIDERS = ['docker-cloud', 'e2b'];
const DOUBLES = { 'docker-cloud': startDockerCloud, e2b: startE2b };

/** Starts a provider's double, and lets `laptop` reach it. */
export async function startDouble(s, provider) {
  const cloud = await DOUBLES[provider](join(s.folder, provider), s.model);
  onTestFinished(() => cloud.close());
  Object.assign(s.laptop.env, cloud.env(s.laptop.env));
  return cloud;
}

/** Writes the files that `host add cloud --provider` would, without the second that it takes. */
export function saveCloudHost(laptop, provider, list = { default: 'cloud', hosts: [] }) {
  writeFiles(laptop.dataFolder, {
    'hosts.json': JSON.stringify({
      version: 1,
      ...list,
      hosts: [...list.hosts, { kind: 'cloud', name: 'cloud', provider }],
    }),
    'accounts.json': JSON.stringify({ version: 1, accounts: [{ host: 'cloud', key: E2B_KEY, savedAt: 0 }] }),
  });
}

/** A scene with a provider's double as the host "cloud", whose VMs reach the scripted model. With `hasServer`, the SSH host "box" stays, as the default. */
export async function cloudScene(provider, { hasServer = false, ...options } = {}) {
  const s = await scene(options);
  const cloud = await startDouble(s, provider);
  cloud.image.ports.push(Number(new URL(s.model.url).port));
  saveCloudHost(s.laptop, provider, hasServer ? JSON.parse(read(s.laptop.dataFolder, 'hosts.json')) : undefined);
  let crashes = 0;
  return {
    ...s,
    cloud,
    untilWarden: (what, test) =>
      until(`the warden ${what}`, () => cloud.live.find(({ state }) => state && test(state))),
    /** Holds a command at one of its steps. The function that it returns kills it there. */
    async crashAt(step, args) {
      const file = join(s.folder, `held-${++crashes}`);
      const preload = ['--import', join(import.meta.dirname, 'hold-at-step.mjs')];
      const command = s.laptop.start('node', [...preload, CLI, ...args], {
        cwd: s.repo,
        env: { HOLD_AT: step, HOLD_FILE: file },
      });
      await until(`it has reached ${step}`, () => has(file));
      return () => {
        command.child.kill('SIGKILL');
        return command.done;
      };
    },
  };
}
