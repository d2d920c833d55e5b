import type { CommandDefinition } from '../command';
import { yesFlag } from '../flags';
import { print } from '../terminal';

export const keep: CommandDefinition = {
  syntax: 'keep [id]',
  description: 'go on working here, and stop the sandbox’s agent',
  flags: [yesFlag()],
  examples: ['keep'],
  async run(context, id?: string) {
    const { findRecord, keepHere } = await import('../../engine');
    const record = await findRecord(context.engine, { id, cwd: context.cwd });
    context.output(await keepHere(context.engine, record), ({ note }) => print(note));
  },
};
