import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { launchApp } from '../lab/app.mjs';
import { killGuard } from '../lab/host.mjs';
import { startLogind } from '../lab/logind.mjs';
import { CLI, gate, has, read, scene, until, writeFiles } from './index.mjs';

/** A step that appends "laptop" or "sandbox" to who.txt, according to where it ran. */
export const SIGNED_STEP = { shell: 'echo "${LIDHOP_SANDBOX:+sandbox}${LIDHOP_SANDBOX:-laptop}" | tr -d 1 >> who.txt' };

/** A scene with automatic handoff on. Its agent gets no next step until `next` is opened, on whichever side it is then. */
export async function guardedScene({ flags = [], lease, ...options } = {}) {
  const s = await scene(options);
  if (lease) writeFiles(s.laptop.dataFolder, { 'settings.json': JSON.stringify({ lease }) });
  await s.json(['auto', 'on', '--yes', ...flags]);
  const next = gate();
  s.model.scripts.default = [
    { shell: 'echo first > first.txt' },
    { ...SIGNED_STEP, hold: next.promise },
    { say: 'All done.' },
  ];
  const standbyOf = (repo = s.repo) =>
    s.host
      .sandboxIds()
      .filter((id) => has(s.host.sandboxFolder(id), 'state.json'))
      .map(s.host.stateOf)
      .find(({ spec }) => spec.repo === repo);
  const standbyHas = (path, repo) => has(s.host.sandboxFolder(standbyOf(repo)?.spec.id ?? '-'), 'box/repo', path);
  const untilStandbyHasRow = (pattern, repo) => {
    const box = join(s.host.sandboxFolder(standbyOf(repo).spec.id), 'box');
    const grep = () => s.laptop.start('grep', ['-rqE', '--include=*.jsonl', pattern, box]).done;
    return until('the standby has the conversation so far', async () => (await grep()).code === 0);
  };

  return {
    ...s,
    untilStandbyHasRow,
    next,
    standbyOf,
    standbyHas,
    standbyFile: (path) => read(join(s.host.sandboxFolder(standbyOf().spec.id), 'box/repo', path)),
    untilStandby: (what, test, repo) =>
      until(`the standby ${what}`, () => standbyOf(repo) && test(standbyOf(repo)) && standbyOf(repo)),
    async untilSession(what, test) {
      let status;
      const findSession = async () => {
        status = await s.json(['auto', 'status']);
        return status.sessions.find(test);
      };
      return until(`the session ${what}`, findSession).catch((error) => {
        throw new Error(`${error.message}\n${JSON.stringify(status, null, 2)}`);
      });
    },

    startGuard() {
      const guard = s.laptop.start('node', [CLI, 'guard']);
      onTestFinished(() => killGuard(guard.child));
      return {
        ...guard,
        says: (text) =>
          until(`the guard says ${text}`, () => guard.output().stderr.match(text)).catch((error) =>
            Promise.reject(new Error(`${error.message}\n${guard.output().stderr}`)),
          ),
      };
    },
    async startApp() {
      const app = await launchApp(s.laptop, { flags: ['--hidden'] });
      onTestFinished(app.close);
      return app;
    },
    async startLogind() {
      const logind = await startLogind(s.laptop);
      onTestFinished(logind.close);
      return logind;
    },

    /** Starts an agent, and returns once it waits for its second step and its standby is armed with the first. */
    async startProtected(agent, repo = s.repo) {
      const running = s.laptop.startAgent(agent, repo, 'Do the task.');
      onTestFinished(() => running.child.kill());
      await until('the standby is armed', () => standbyOf(repo)?.ownership.armed && standbyHas('first.txt', repo));
      await untilStandbyHasRow('tool_result|function_call_output', repo);
      return running;
    },
  };
}
