import { formatCost } from '../model/cost';
import { baseName } from '../model/repo-path';
import { clip } from '../text/plain-text';
import { isUnfinished } from './describe';
import type { SandboxView } from './views';

/** Something that the user should hear of without asking. */
export interface Notice {
  title: string;
  body: string;
  sandbox: string | null;
  offers: 'bringBack' | 'extend' | 'resume' | null;
}

export const EXTEND_BY = '30m';
export const OFFER_LABELS = { bringBack: 'Bring back', extend: `Extend by ${EXTEND_BY}`, resume: 'Resume' };

export function aboutSandbox(view: SandboxView, title: string, body: string, offers: Notice['offers'] = null): Notice {
  return { title: `${baseName(view.repo)}: ${title}`, body: clip(body, 400), sandbox: view.id, offers };
}

/** A spent budget has to be raised first, and a restart is resumed from without asking. */
export const offerFor = (view: SandboxView): Notice['offers'] =>
  view.cutOff ? null : isUnfinished(view) && view.stopReason !== 'budget' ? 'resume' : 'bringBack';

export function tookOverNotice(view: SandboxView): Notice {
  const { id, host, agentState, summary, lastStep, cost } = view;
  const news =
    (agentState === 'done' ? summary : (view.retry?.reason ?? view.detail ?? lastStep)) ?? 'It has only just started.';
  const title = agentState === 'done' ? 'finished while you were away' : `the agent moved to ${host}`;
  const body = `${id} is ${agentState}, and has cost ${formatCost(cost)}. ${news}`;
  return aboutSandbox(view, title, body, offerFor(view));
}
