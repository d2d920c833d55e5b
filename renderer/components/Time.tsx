import type { ReactElement } from 'react';
import { formatMoment } from '../../shared/text/quantities';

export function Time({ at }: { at: string | number }): ReactElement {
  return (
    <time className="muted" dateTime={new Date(at).toISOString()}>
      {formatMoment(at)}
    </time>
  );
}
