import { LidhopError } from '../../../shared/model/errors';
import type { Grant } from '../../../shared/rules/agent-grant';
import { formatBytes, formatDuration, formatUsd, listSome } from '../../../shared/text/quantities';
import type { HandoffPreview } from '../../../shared/view/handoff-views';
import { describePushTarget } from '../../../shared/view/push-view';
import { describeDifferences, describeDroppedRules, rulesIn, summarizeCarried } from '../../../shared/view/setup-text';
import type { StoredGrant } from '../../store/grants';
import { findHost } from '../../store/hosts';
import type { Engine } from '../engine';
import { type HandoffRequest, previewHandoff } from '../handoff/plan';

function questionFor(preview: HandoffPreview, { host, terms }: Grant): string {
  const { repo, bytes, approvals, network, warnings, carried, gaps } = preview;
  const rules = rulesIn(gaps);
  const policy = network.allow.length > 0 ? `${network.mode}, with ${listSome(network.allow)}` : network.mode;
  return [
    `Let agents in ${repo} move themselves to ${host}, now and later?`,
    'Every other session that is at work in the repo then moves too, and is ended here.',
    `The conversation and the repo go there, uncommitted work included (${formatBytes(bytes)} now). .env files ${terms.includeEnv ? 'go too' : 'stay'}.`,
    `Budget: ${terms.budget === null ? 'none' : formatUsd(terms.budget)}. Deadline: ${formatDuration(terms.deadline)}, unless the agent names another. Network: ${policy}. Approvals: ${approvals}.`,
    ...(carried.length > 0 ? [`The agents’ set-up goes too: ${summarizeCarried(carried)}.`] : []),
    ...(preview.push ? [`It may push ${describePushTarget(preview.push)}.`] : []),
    ...describeDifferences(preview),
    ...warnings,
    ...(rules.length > 0 ? [describeDroppedRules(rules)] : []),
  ].join('\n');
}

/** What the user is asked before an agent may hand itself off from this repo. It changes nothing. */
export async function offerGrant(
  engine: Engine,
  request: Omit<HandoffRequest, 'terms'>,
): Promise<{ grant: StoredGrant; root: string; question: string; dropsRules: boolean }> {
  const host = await findHost(engine.home, request.host);
  const { preview, terms, obstacles, shown } = await previewHandoff(engine, {
    ...request,
    terms: {},
    fallback: [],
    isStanding: true,
    isForAnySession: true,
  });
  const [obstacle] = obstacles;
  if (obstacle) throw new LidhopError(obstacle.code, obstacle.message, obstacle.hint);
  const grant = { host: host.name, terms, movesAll: true, agreement: shown };
  return {
    grant,
    root: preview.repo,
    question: questionFor(preview, grant),
    dropsRules: shown.droppedRules.length > 0,
  };
}
