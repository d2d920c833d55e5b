// What a user does at a laptop guest: gives an agent a task in its own terminal, and finds it done there.
import { expect } from 'vitest';
import { takeoverIn } from '../../../shared/model/timeline';
import { SIGNED_STEP } from '../../helpers/guarded.mjs';
import { gate, has } from '../../helpers/index.mjs';
import { UNATTENDED } from '../../lab/desk.mjs';
import { eventually } from './guest.mjs';

export function userOf(s) {
  let terminal, openAgent;
  let tasks = 0;
  const states = () =>
    s.host
      .sandboxIds()
      .filter((id) => has(s.host.sandboxFolder(id), 'state.json'))
      .map(s.host.stateOf);

  async function open(agent) {
    if (openAgent === agent) return;
    await terminal?.close();
    terminal = await s.openTerminal();
    openAgent = agent;
    await terminal.enter(UNATTENDED[agent].command);
    await terminal.untilAgentIsOpen(agent);
  }

  /** Returns once Lidhop says that the lid can be closed. The task's second step notes where it ran. */
  async function beginTask(agent) {
    await open(agent);
    const number = ++tasks;
    const next = gate();
    const note = `who-${number}.txt`;
    s.model.scripts[`task${number}`] = [
      { shell: `touch began-${number}` },
      { shell: SIGNED_STEP.shell.replace('who.txt', note), hold: next.promise },
      { say: `Task ${number} is finished.` },
    ];
    await terminal.enter(`Do script:task${number}`);
    const { id } = await terminal.until('a standby has the first step', () => {
      const hasStep = ({ spec }) => has(s.host.sandboxFolder(spec.id), `box/repo/began-${number}`);
      return states().find((state) => state.ownership.armed && hasStep(state))?.spec;
    });
    await terminal.until('it is safe to close the lid', async () => (await s.json('auto', 'status')).safeToClose);
    const whereItRan = () => s.sh(`cat ${note} 2>/dev/null || true`);
    return {
      id,
      terminal,
      whereItRan,
      /** Lets the task go on once the sandbox has it, and returns why it moved. */
      async untilDoneThere() {
        await eventually('the sandbox takes over', () => s.host.stateOf(id).ownership.owner === 'sandbox');
        next.open();
        await eventually('the sandbox has finished', () => s.host.stateOf(id).agentState === 'done');
        return takeoverIn(s.host.stateOf(id).timeline).cause;
      },
      async expectHome() {
        await s.guest.untilUp();
        await terminal.until('the work is home', whereItRan);
        await terminal.untilAgentIsOpen(agent, `Task ${number} is finished.`);
        expect(await whereItRan()).toBe('sandbox\n');
      },
    };
  }

  return { beginTask };
}
