import { setTimeout as sleep } from 'node:timers/promises';
import { freezeLaptop, openShell, UNATTENDED } from '../lab/desk.mjs';
import { killGuard } from '../lab/host.mjs';
import { CLI } from '../lab/laptop.mjs';
import { startLogind } from '../lab/logind.mjs';
import { until } from '../lab/processes.mjs';
import { timed } from './repos.mjs';

/** Long enough for the laptop's processes to tell that they slept. */
const ASLEEP_MS = 10_000;

/** From the wake, with the task finished in the sandbox and the old connection dead, until the agent's UI is back. */
export async function wakeToTyping({ laptop, host, model, repo, files, json, repeat, report, onFastLink }) {
  await json(['auto', 'on', '--yes']);
  const logind = await startLogind(laptop);
  const guard = laptop.start('node', [CLI, 'guard']);
  const state = () => host.sandboxIds().map(host.stateOf)[0];
  const isSafe = async () => (await json(['auto', 'status'])).sessions.some((session) => session.state === 'ready');

  for (const agent of Object.keys(UNATTENDED)) {
    const terminal = await openShell(laptop, repo);
    await terminal.enter(UNATTENDED[agent].command);
    await terminal.untilAgentIsOpen(agent);
    const times = [];
    const milliseconds = await repeat(async (run) => {
      const script = `${agent}${run}`;
      let release;
      const hold = new Promise((resolve) => (release = resolve));
      const edits = files.slice(0, 10).map((path) => `echo ${script} >> '${path}'`);
      model.scripts[script] = [
        { shell: `${edits.join('; ')}; git commit -qam Work`, hold },
        { say: `Finished ${script}.` },
      ];
      await terminal.enter(`Do script:${script}`);
      await onFastLink(async () => {
        await until('the session is protected', isSafe, 900_000);
        await until('the standby has the history', () => Object.keys(state().cut).length === 0, 900_000);
      });
      await sleep(3000);
      await logind.emit('PrepareForSleep', true);
      await until('the sandbox has the session', () => state().ownership.owner === 'sandbox');
      const thaw = await freezeLaptop(laptop, host);
      release();
      await Promise.all([sleep(ASLEEP_MS), until('the agent is done', () => state().agentState === 'done')]);
      times[run] = await timed(async () => {
        thaw();
        await logind.emit('PrepareForSleep', false);
        await until('the sandbox has let go', () => state().returnedTo);
        await terminal.untilAgentIsOpen(agent, `Finished ${script}.`);
      });
      return times[run];
    });
    const seconds = (ms) => (ms / 1000).toFixed(2);
    report(`From wake to typing, ${agent}`, `${seconds(milliseconds)} s (${times.map(seconds).join(', ')})`);
    await terminal.close();
  }
  killGuard(guard.child);
  logind.close();
}
