import type { ReactElement } from 'react';
import type { SpendingTotal } from '../../shared/model/spending';
import { describeCost } from '../../shared/view/describe';
import { describeSpentParts } from '../../shared/view/payment-text';
import type { SandboxView } from '../../shared/view/views';

export const describeSplit = (total: SpendingTotal): string => describeSpentParts({ cost: total, planTokens: null });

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
        {view.budgetUsd !== null && !view.planTokens && <CostBar total={view.cost} maxUsd={view.budgetUsd} />}
      </p>
      <p className="small muted">{describeSpentParts(view)}</p>
    </div>
  );
}
