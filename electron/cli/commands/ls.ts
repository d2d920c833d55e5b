import type { SandboxView } from '../../../shared/view/views';
import type { CommandDefinition } from '../command';
import { print, printTable, warn } from '../terminal';

export const ls: CommandDefinition = {
  syntax: 'ls',
  description: 'list sandboxes',
  examples: ['ls --json'],
  async run(context) {
    const { listSandboxes, revokeKept } = await import('../../engine');
    const { QUESTION_VERBS, questionSummary } = await import('../../../shared/view/question-text');
    const { askingSessions, describeCost, describeState, describeTimeLeft } =
      await import('../../../shared/view/describe');
    for (const { note } of await revokeKept(context.engine)) warn(note);
    const { sandboxes, failures } = await listSandboxes(context.engine);
    for (const [host, reason] of failures) warn(`${host} is unreachable: ${reason}`);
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
      if (sandboxes.length === 0) print('No sandboxes. Run `lidhop handoff` in a repo where an agent is working.');
      else printTable([['ID', 'STATE', 'AGENT', 'HOST', 'LEFT', 'COST', 'REPO'], ...sandboxes.map(row)]);
      for (const view of sandboxes)
        for (const { question } of askingSessions(view)) {
          print(['yellow', '? '], `${view.id} ${QUESTION_VERBS[question.kind]}: ${questionSummary(question, 80)}`);
          print(['dim', `  \`lidhop status ${view.id}\` shows all of it, and \`lidhop answer\` answers it.`]);
        }
    });
  },
};
