import { AGENT_TITLES } from '../../../shared/model/agents';
import { shownParts } from '../../../shared/model/cost';
import { describeLeftovers } from '../../../shared/model/leftovers';
import { formatAllowRule } from '../../../shared/model/network-policy';
import { formatMoment, formatUsd, listSome, plural } from '../../../shared/text/quantities';
import {
  askingSessions,
  describeCost,
  describeNetwork,
  describeDetails,
  describeRetry,
  describeSize,
  describeState,
  describeTimeLeft,
  describeVm,
  isOutOfBudget,
  isUnfinished,
  stillDenied,
} from '../../../shared/view/describe';
import { describePlatform, describeSpentParts } from '../../../shared/view/payment-text';
import { pushFacts } from '../../../shared/view/push-view';
import { describeAge } from '../../../shared/view/short-forms';
import type { SandboxView } from '../../../shared/view/views';
import { print, printTable, warn } from '../terminal';
import { factRows } from './lists';
import { showQuestions } from './question';

function nextStep(view: SandboxView): string | undefined {
  const { id, state, overallState } = view;
  if (view.partlyHome)
    return `The rest is home. Try again with \`lidhop back ${id}\`, or give these up with \`lidhop rm ${id} --force\`.`;
  if (view.work === 'fetched') return `The work is fetched but not applied: lidhop back ${id} --merge`;
  if (view.outdated && !view.handedOff)
    return `It may have taken the session over. \`lidhop back ${id}\` settles that.`;
  if (view.automatic && !view.handedOff) return 'This is a standby. The session is still on this computer.';
  if (view.work === 'home') return undefined;
  if (view.returnedTo)
    return `${view.returnedTo} has brought this session back. Don’t resume it here; \`lidhop rm ${id}\` lets it go.`;
  if (state === 'lost')
    return `Continue with \`lidhop recover ${id}\`, or take the last checkpoint with \`lidhop back ${id}\`.`;
  const home = `home with \`lidhop back ${id}\`.`;
  if (state === 'paused') return `Go on with \`lidhop resume ${id}\`.`;
  if (view.cutOff) return `Go on with \`lidhop resume ${id}\`. The app or \`lidhop guard\` does that by itself.`;
  if (isUnfinished(view)) {
    const raise = isOutOfBudget(view) ? `\`lidhop extend ${id} --budget USD\` and ` : '';
    return `Go on with ${raise}\`lidhop resume ${id}\`.`;
  }
  if (overallState === 'waiting' && askingSessions(view).length === 0)
    return `Answer it with \`lidhop attach ${id}\`, or bring it ${home}`;
  return overallState === 'working' ? `Watch with \`lidhop logs ${id} -f\`. Bring it ${home}` : `Bring it ${home}`;
}

function agentRows({ sessions }: SandboxView): [string, string][] {
  return sessions.map(({ agent, sessionId, agentState }) => [
    'agent',
    `${AGENT_TITLES[agent]} ${sessionId ?? ''}${sessions.length > 1 ? `, ${agentState}` : ''}`,
  ]);
}

function costParts(view: SandboxView): string {
  const { computeUsd, tokensUsd, estimated } = shownParts(view.cost);
  if (view.planTokens) return describeSpentParts(view);
  return `compute ${formatUsd(computeUsd)}, tokens ${formatUsd(tokensUsd)}${estimated ? ', estimated' : ''}`;
}

export function showSandbox(view: SandboxView, nextStepOf = nextStep): void {
  const now = Date.now();
  const timeLeft = describeTimeLeft(view, now);
  const denied = stillDenied(view);
  const isIsolated = view.isolation !== 'none';
  print(['bold', view.id], `  ${describeState(view, now)}, agent ${view.overallState}`);
  printTable(
    factRows([
      [
        'repo',
        `${view.repo}${view.branch ? ` (${view.branch})` : ''}${view.startedBy ? `, from ${view.startedBy}` : ''}`,
      ],
      ...agentRows(view),
      ['host', `${view.host}, ${describeSize(view.size, view.sizeEnforced)}`],
      ['network', isIsolated ? describeNetwork(view.network, view.plainTcp) : 'the host’s own (not isolated)'],
      [
        'denied',
        listSome(
          denied.map((denial) => `${formatAllowRule(denial)} (${denial.count}×)`),
          10,
        ),
      ],
      ...pushFacts(view.push),
      ['deadline', timeLeft && view.deadline && `in ${timeLeft} (${formatMoment(view.deadline)})`],
      [view.planTokens ? 'used' : 'cost', `${describeCost(view)} (${costParts(view)})`],
      ['model API', view.platform && describePlatform(view.platform)],
      ['VM', describeVm(view)],
      ['checkpoint', view.checkpointAt && describeAge(view.checkpointAt, now)],
      ['history', view.historyPending && view.work === 'away' && 'not there yet, so the repo is shallow'],
      ['last step', view.lastStep],
      ['changed', view.work === 'away' && !!view.changedFiles?.count && plural(view.changedFiles.count, 'file')],
      ['queued', view.queued > 0 && `${plural(view.queued, 'instruction')} (lidhop queue ${view.id})`],
    ]),
  );
  const setupFailure =
    view.setup?.ok === false &&
    `The set-up failed, and the agent was told:\n${view.setup.output.split('\n').slice(-12).join('\n')}`;
  const checkpointFailure = view.checkpointError && `Checkpoints are failing: ${view.checkpointError}`;
  const leftovers = describeLeftovers(
    view.id,
    view.leftInSandbox.filter(({ reason }) => reason !== 'not-saved'),
  );
  for (const note of [
    view.unreachableBecause,
    ...describeDetails(view),
    describeRetry(view, now),
    setupFailure,
    checkpointFailure,
    view.conflicts.length > 0 && `Conflicts, to resolve by hand: ${listSome(view.conflicts)}`,
    ...leftovers,
  ])
    if (note) warn(note, print);
  if (denied.length > 0 && view.work === 'away')
    print(['dim', `Allow a host with \`lidhop network ${view.id} --allow HOST\`.`]);
  showQuestions(view);
  const next = nextStepOf(view);
  if (next) print(['dim', next]);
}
