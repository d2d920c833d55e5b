import type { SandboxView } from './views';
import { totalUsd } from './cost';
import { clip } from './plain-text';
import { formatUsd } from './quantities';
import { baseName } from './repo-path';

/** Something that the user should hear of without asking. */
export interface Notice {
  title: string;
  body: string;
  sandbox: string | null;
  offers: 'bringBack' | 'extend' | null;
}

export const EXTEND_BY = '30m';
export const OFFER_LABELS = { bringBack: 'Bring back', extend: `Extend by ${EXTEND_BY}` };

export function aboutSandbox(view: SandboxView, title: string, body: string, offers: Notice['offers'] = null): Notice {
  return { title: `${baseName(view.repo)}: ${title}`, body: clip(body, 400), sandbox: view.id, offers };
}

export function tookOverNotice(view: SandboxView): Notice {
  const { id, host, agentState, summary, lastStep, cost } = view;
  const news = (agentState === 'done' ? summary : lastStep) ?? 'It has only just started.';
  const title = agentState === 'done' ? 'finished while you were away' : `the agent moved to ${host}`;
  const body = `${id} is ${agentState}, and has cost ${formatUsd(totalUsd(cost))}. ${news}`;
  return aboutSandbox(view, title, body, 'bringBack');
}
