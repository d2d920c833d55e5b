import type { SandboxView } from '../../../shared/view/views';
import type { SandboxCommand } from '../sandbox-command';
import { print, printTable } from '../terminal';

export const ls: SandboxCommand = {
  syntax: 'ls',
  description: 'list sandboxes',
  examples: ['ls --json'],
  async run(context) {
    const { QUESTION_VERBS, questionSummary } = await import('../../../shared/view/question-text');
    const { askingSessions, describeCost, describeState, describeTimeLeft } =
      await import('../../../shared/view/describe');
    const sandboxes = await context.listSandboxes();
    const whyNone = sandboxes.length === 0 ? await context.whyNoSandboxes() : undefined;
    const now = Date.now();
    const row = (view: SandboxView): string[] => [
      view.id,
      describeState(view, now),
      `${view.sessions.map(({ agent, agentState }) => `${agent} ${agentState}`).join(', ')}${view.retry ? ' (retrying)' : ''}`,
      view.host,
      describeTimeLeft(view, now) ?? '-',
      describeCost(view),
      view.repo,
    ];
    context.output(sandboxes, () => {
      if (whyNone) print(whyNone);
      else printTable([['ID', 'STATE', 'AGENT', 'HOST', 'LEFT', 'COST', 'REPO'], ...sandboxes.map(row)]);
      for (const view of sandboxes)
        for (const { question } of askingSessions(view)) {
          print(['yellow', '? '], `${view.id} ${QUESTION_VERBS[question.kind]}: ${questionSummary(question, 80)}`);
          print(['dim', `  \`lidhop status ${view.id}\` shows all of it, and \`lidhop answer\` answers it.`]);
        }
    });
  },
};
