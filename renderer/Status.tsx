import { CircleAlert, CircleCheck, CircleDot, CirclePause, type LucideIcon } from 'lucide-react';
import type { ReactElement } from 'react';

export type Tone = 'active' | 'good' | 'attention' | 'quiet';

const SHAPES: Record<Tone, LucideIcon> = {
  active: CircleDot,
  good: CircleCheck,
  attention: CircleAlert,
  quiet: CirclePause,
};

/** A state as a word and a shape as well as a colour. */
export function Status({ tone, text }: { tone: Tone; text: string }): ReactElement {
  const Shape = SHAPES[tone];
  return (
    <span className={`status ${tone}`}>
      <Shape size={14} aria-hidden />
      <span>{text}</span>
    </span>
  );
}
