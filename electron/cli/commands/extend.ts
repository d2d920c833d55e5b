import { LidhopError } from '../../../shared/model/errors';
import { flag } from '../flags';
import type { SandboxCommand } from '../sandbox-command';
import { warn } from '../terminal';

export const extend: SandboxCommand = {
  syntax: 'extend [id]',
  description: 'move the deadline, or change the budget',
  flags: [flag('--by <duration>', 'add this much time'), flag('--budget <usd>', 'the new total, or "none"')],
  examples: ['extend --by 30m --budget 20'],
  async run(context, id: string | undefined, { by, budget }: { by?: string; budget?: string }) {
    const { extendLimits } = await import('../../client/extend');
    const { parseTerms } = await import('../../../shared/model/terms');
    const { formatCost } = await import('../../../shared/model/cost');
    const { isOutOfBudget } = await import('../../../shared/view/describe');
    if (by === undefined && budget === undefined)
      throw new LidhopError('usage', 'Say what to extend.', 'Give --by 30m, --budget 20, or both.');
    // Wrong usage is reported even where there is no sandbox.
    parseTerms({ deadline: by, budget });
    const sandbox = await context.sandbox(id);
    const view = await sandbox.viewAfter(extendLimits(sandbox.link, { by, budget }));
    if (budget !== undefined && isOutOfBudget(view))
      warn(`${view.id} has cost ${formatCost(view.cost)} already, so it is stopped until its budget is higher.`);
    context.outputSandbox(view);
  },
};
