import type { ReactElement } from 'react';

const FORMAT: Intl.DateTimeFormatOptions = {
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  hourCycle: 'h23',
};

export function Time({ at }: { at: string }): ReactElement {
  return (
    <time className="muted" dateTime={at}>
      {new Date(at).toLocaleString([], FORMAT)}
    </time>
  );
}
