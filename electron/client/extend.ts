import { TERM_PARSERS } from '../../shared/model/terms';
import type { WardenState } from '../../shared/model/warden-state';
import type { WardenLink } from './link';

/** As the user typed it. */
export interface Extension {
  by?: string;
  budget?: string;
}

export function extendLimits({ call, id }: WardenLink, { by, budget }: Extension): Promise<WardenState> {
  const byMs = by === undefined ? by : TERM_PARSERS.deadline(by);
  return call('extend', { id, byMs, budgetUsd: budget === undefined ? budget : TERM_PARSERS.budget(budget) });
}
