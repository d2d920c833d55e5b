import type { ReactElement } from 'react';
import { plural } from '../../shared/text/quantities';
import type { ChangeTotals } from '../../shared/view/review-views';

export function Totals({
  totals: { commits, files, addedLines, removedLines },
}: {
  totals: ChangeTotals;
}): ReactElement {
  if (files + commits === 0) return <span>No file changed</span>;
  return (
    <span>
      {commits > 0 && `${plural(commits, 'commit')}, `}
      {plural(files, 'file')} <span className="lines-added">+{addedLines.toLocaleString('en-US')}</span>{' '}
      <span className="lines-removed">−{removedLines.toLocaleString('en-US')}</span>
    </span>
  );
}
