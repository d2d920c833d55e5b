import { LidhopError } from '../../../shared/model/errors';
import type { CommandDefinition } from '../command';
import { canAsk } from '../questions';

export const init: CommandDefinition = {
  syntax: 'init',
  description: 'set everything up in a few questions: a server, who pays, your phone, this repo and your shell',
  examples: ['init'],
  async run(context) {
    if (!canAsk())
      throw new LidhopError(
        'needs_confirmation',
        '`lidhop init` asks questions, and there is no terminal on which to ask.',
        'In a script, use `lidhop host add`, `lidhop key set` and `lidhop auto on --yes`.',
      );
    const { firstRun } = await import('../first-run/first-run');
    context.output(await firstRun(context));
  },
};
