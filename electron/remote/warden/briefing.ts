import { formatAllowRule, isAddress } from '../../../shared/model/network-policy';
import { isWardenOutside } from '../../../shared/model/spec';
import { endOfWork, type StopReason, type WardenState } from '../../../shared/model/warden-state';
import { isWatched } from '../../../shared/rules/presence';
import { formatDuration, listSome } from '../../../shared/text/quantities';

export type Occasion = 'moved' | 'slept' | 'recovered' | 'resumed';

const STOP_REASONS: Partial<Record<StopReason, string>> = {
  deadline: 'at its deadline',
  budget: 'when its budget was spent',
};

function whatHappened({ spec, stopReason, cutOff }: WardenState, occasion: Occasion, repo: string): string {
  if (occasion === 'resumed' && cutOff)
    return 'The sandbox’s host restarted. Your files are as they were; background processes are gone.';
  if (occasion === 'resumed') {
    const why = stopReason === null ? undefined : STOP_REASONS[stopReason];
    const stopped = why ? `stopped ${why}` : 'stopped';
    return `The sandbox ${stopped} and has started again. Its files are as they were; background processes are gone.`;
  }
  if (occasion === 'recovered') {
    return `The sandbox was lost. This is a fresh one, restored at ${repo} from the last checkpoint. Later steps, installed packages, running processes, and ignored and temporary files are gone.`;
  }
  const what = spec.sessionId ? 'This session has moved from the user’s laptop to' : 'You are in';
  return `${what} a sandbox on another machine. The repo, with its uncommitted changes, is at ${repo}.`;
}

function networkNotes({ spec: { network, isolation }, forwards }: WardenState): string[] {
  if (isolation === 'none') return [];
  const allowed = listSome(network.allow, 30);
  const how = isWardenOutside(isolation) ? ', through the proxy in HTTP_PROXY' : '';
  const summary = {
    open: `The public internet${allowed && ` and ${allowed}`} can be reached${how}.`,
    allowlist: allowed ? `Only these hosts can be reached${how}: ${allowed}.` : 'There is no network.',
    none: 'There is no network.',
  }[network.mode];
  const moved = forwards.filter(({ host, address }) => isAddress(host) && host !== address);
  return [
    summary,
    ...moved.map(
      (forward) => `For plain TCP to ${formatAllowRule(forward)}, connect to ${forward.address}:${forward.port}.`,
    ),
  ];
}

/** What the agent is told ahead of its instruction. */
export function briefing(state: WardenState, occasion: Occasion, repo: string, now: number): string {
  const { spec, setup } = state;
  const deadline = endOfWork(state);
  const lines = [whatHappened(state, occasion, repo)];
  if (!isWatched(state)) lines.push('Nobody is watching, so don’t wait for answers.');
  if (occasion !== 'resumed') {
    if (spec.missing.length > 0) lines.push(`These did not come along: ${listSome(spec.missing, 30)}.`);
    if (occasion === 'slept')
      lines.push('The laptop went to sleep or offline. The files may be a step ahead of this conversation.');
    const since = occasion === 'slept' ? ', though not for dependencies that were added in this turn' : '';
    if (setup?.ok) lines.push(`The repo’s set-up command has already run${since}.`);
    else if (setup) lines.push(`The repo’s set-up command failed. Its output ended:\n${setup.output.slice(-1500)}`);
  }
  if (Object.keys(state.cut).length > 0)
    lines.push(
      'The git history is still on its way from the laptop, and may not arrive. Until it has, the repo is shallow, with only the current branch.',
    );
  lines.push(...networkNotes(state));
  if (state.deadline !== null)
    lines.push(
      `Your deadline is ${new Date(deadline).toISOString()}, in ${formatDuration(deadline - now)}. You will be stopped then, and the files kept.`,
    );
  return `[Lidhop] ${lines.join('\n')}`;
}
