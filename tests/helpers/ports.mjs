import { onTestFinished } from 'vitest';
import { CLI, until } from './index.mjs';

/** Runs `lidhop port` until the test ends. Returns the running command, with the fields that it has printed. */
export async function forwardPort({ laptop, repo }, ports) {
  const running = laptop.start('node', [CLI, 'port', ports, '--json'], { cwd: repo });
  onTestFinished(() => running.child.kill());
  const printed = await until('it prints its address', () => /^\{.*\}\n$/s.exec(running.output().stdout));
  return { ...running, ...JSON.parse(printed[0]) };
}
