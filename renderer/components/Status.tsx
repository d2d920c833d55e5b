import {
  CircleAlert,
  CircleCheck,
  CircleDashed,
  CircleDot,
  CirclePause,
  CircleX,
  LoaderCircle,
  type LucideIcon,
} from 'lucide-react';
import type { ReactElement } from 'react';
import { needsAttention } from '../../shared/view/app-status';
import type { SandboxView } from '../../shared/view/views';

export type Tone = 'active' | 'good' | 'attention' | 'bad' | 'quiet' | 'unknown' | 'busy';

const ICONS: Record<Tone, LucideIcon> = {
  active: CircleDot,
  good: CircleCheck,
  attention: CircleAlert,
  bad: CircleX,
  quiet: CirclePause,
  unknown: CircleDashed,
  busy: LoaderCircle,
};

export function toneOf(view: SandboxView): Tone {
  const { work, state, overallState } = view;
  if (view.conflicts.length > 0) return 'attention';
  if (work === 'home') return 'good';
  if (work === 'fetched') return view.keptAside ? 'quiet' : 'attention';
  if (state === 'unreachable') return 'unknown';
  if (state === 'lost' || overallState === 'failed') return 'bad';
  if (overallState === 'done' && state !== 'paused') return 'good';
  if (needsAttention(view) || view.retry) return 'attention';
  return state === 'running' && overallState !== 'interrupted' ? 'active' : 'quiet';
}

export function StatusIcon({ tone, size = 15 }: { tone: Tone; size?: number }): ReactElement {
  const Icon = ICONS[tone];
  return <Icon className={`status-icon ${tone}`} size={size} aria-hidden />;
}

/** A state as a word and a shape as well as a colour. */
export function Status({ tone, text }: { tone: Tone; text: string }): ReactElement {
  return (
    <span className={`status ${tone}`}>
      <StatusIcon tone={tone} />
      <span>{text}</span>
    </span>
  );
}

export function Waiting({ text }: { text: string }): ReactElement {
  return (
    <div className="waiting" role="status">
      <Status tone="busy" text={text} />
    </div>
  );
}
