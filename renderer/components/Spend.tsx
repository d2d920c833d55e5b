import type { ReactElement } from 'react';
import { formatEstimate } from '../../shared/model/cost';
import type { SpendingTotal } from '../../shared/model/spending';
import { formatUsd } from '../../shared/text/quantities';
import { describeCost } from '../../shared/view/describe';
import type { SandboxView } from '../../shared/view/views';

export const describeSplit = ({ computeUsd, tokensUsd, estimated }: SpendingTotal): string =>
  `${formatUsd(computeUsd)} compute, ${formatEstimate(tokensUsd, estimated)} tokens`;

/** Compute and tokens, as shares of `maxUsd`. */
export function CostBar({ total, maxUsd }: { total: SpendingTotal; maxUsd: number }): ReactElement {
  const share = (usd: number): string => `${maxUsd > 0 ? (100 * usd) / maxUsd : 0}%`;
  return (
    <span className="bar" aria-hidden>
      <span className="compute" style={{ flexBasis: share(total.computeUsd) }} />
      <span className="tokens" style={{ flexBasis: share(total.tokensUsd) }} />
    </span>
  );
}

export function Spend({ view }: { view: SandboxView }): ReactElement {
  return (
    <div className="spend">
      <p>
        {describeCost(view)}
        {view.budgetUsd !== null && <CostBar total={view.cost} maxUsd={view.budgetUsd} />}
      </p>
      <p className="small muted">{describeSplit(view.cost)}</p>
    </div>
  );
}
