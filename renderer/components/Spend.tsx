import type { ReactElement } from 'react';
import type { CostParts } from '../../shared/model/spending';
import { describeCost } from '../../shared/view/describe';
import { describeSpentParts } from '../../shared/view/payment-text';
import type { SandboxView } from '../../shared/view/views';

type Amounts = Pick<CostParts, 'computeUsd' | 'tokensUsd'> & { standbyUsd?: number };

/** The parts of a cost, as shares of `maxUsd`. */
export function CostBar({ total, maxUsd }: { total: Amounts; maxUsd: number }): ReactElement {
  const share = (usd = 0): string => `${maxUsd > 0 ? (100 * usd) / maxUsd : 0}%`;
  return (
    <span className="bar" aria-hidden>
      <span className="standby" style={{ flexBasis: share(total.standbyUsd) }} />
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
