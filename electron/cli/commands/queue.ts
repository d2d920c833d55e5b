import { clip } from '../../../shared/text/plain-text';
import { sessionLabel } from '../../../shared/view/session-names';
import type { SandboxView } from '../../../shared/view/views';
import type { CommandDefinition } from '../command';
import { flag } from '../flags';
import { print, printNote, printTable, warn } from '../terminal';

const LONGEST_TEXT = 100;

function showQueue({ id, queue, sessions }: SandboxView): void {
  if (queue.length === 0) return print(`Nothing is queued in ${id}.`);
  const labelOf = (sessionId: string | null): string => {
    const session = sessions.find((each) => each.sessionId === sessionId);
    return session ? sessionLabel(sessions, session) : '-';
  };
  const rows = queue.map((queued) => [
    queued.id ?? '-',
    labelOf(queued.sessionId),
    clip(queued.text.replace(/\s+/g, ' ').trim(), LONGEST_TEXT),
  ]);
  printTable([['ID', 'FOR', 'INSTRUCTION'], ...rows]);
  if (queue.some((queued) => queued.id !== null)) print(['dim', `Cancel one with \`lidhop queue ${id} --cancel ID\`.`]);
}

export const queue: CommandDefinition = {
  syntax: 'queue [id]',
  description: 'list the instructions that the agent has yet to be given',
  flags: [flag('--cancel <instruction>', 'take the instruction with this id out of the queue')],
  examples: ['queue', 'queue calm-otter --cancel 5f0c2a9e41d7'],
  async run(context, id: string | undefined, { cancel }: { cancel?: string }) {
    const { cancelInstruction, sandboxStatus } = await import('../../engine');
    const { engine } = context;
    const sandbox = await context.findSandbox(id);
    const view = await (cancel === undefined
      ? sandboxStatus(engine, sandbox)
      : cancelInstruction(engine, sandbox, cancel));
    if (cancel !== undefined) printNote('Cancelled.');
    if (view.unreachableBecause) warn(`This is the queue as it was last seen. ${view.unreachableBecause}`);
    context.output(view.queue, () => showQueue(view));
  },
};
