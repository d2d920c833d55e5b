import { isOnPlan } from '../model/payment';
import type { TAKEOVERS } from '../model/terms';
import { formatDuration, formatUsd } from '../text/quantities';
import type { HandoffPreview } from './handoff-views';
import { describePlatform } from './payment-text';

export interface AutoTerms {
  takeover: (typeof TAKEOVERS)[number];
  autoReturn: boolean;
  dailyBudget: number | null;
}

/** What the user agrees to by turning automatic handoff on, beyond a handoff's preview. `main` is always shown. */
export function autoNotes(
  { host, approvals, budgetUsd, deadlineSeconds, usdPerHour, provider, keepsKey, auth, platform }: HandoffPreview,
  { takeover, autoReturn, dailyBudget }: AutoTerms,
): { main: string[]; more: string[] } {
  const spendingLimit =
    budgetUsd === null ? 'Nothing caps what one handoff spends' : `One handoff can spend up to ${formatUsd(budgetUsd)}`;
  const account = platform ? `your account at ${describePlatform(platform)}` : 'your API key';
  const when = takeover === 'sleep' ? 'sleeps' : 'sleeps or stays offline';
  const main = [
    `When this computer ${when}, every working agent in this repo or its worktrees moves to ${host ?? ''}, without asking.`,
    `It may work for up to ${formatDuration(deadlineSeconds * 1000)}. Approvals: ${approvals}.`,
    isOnPlan({ auth })
      ? `It uses your plan, signed in on ${host ?? ''}, and never an API key instead.`
      : `${spendingLimit} on ${account}${dailyBudget === null ? '' : `, and none is armed after ${formatUsd(dailyBudget)} in a day`}.`,
    usdPerHour > 0 && `A standby costs ${formatUsd(usdPerHour)} an hour, and runs only while an agent works.`,
    provider !== null &&
      'After a takeover its VM is billed until the deadline, unless this computer sees the agent finish.',
    autoReturn && 'Finished work comes home by itself if it merges with no conflict.',
  ];
  const more = [
    provider === null &&
      !keepsKey &&
      `If that host restarts, the work waits for this computer. To have it resume by itself: lidhop host edit ${host ?? ''} --keep-keys`,
    'Changes are copied there as they are made. New files that look like secrets, or are very large, stay behind.',
    'Hooks are added to each agent’s settings. They hold it back while a sandbox may own its session.',
  ];
  return { main: main.filter((note) => note !== false), more: more.filter((note) => note !== false) };
}
