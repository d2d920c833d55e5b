import { parseTerms, type TypedTerms } from '../../../shared/model/terms';
import { parseLease } from '../../../shared/rules/claim';
import { parseBudget } from '../../../shared/text/quantities';
import { changeSettings } from '../../store/settings';
import type { Engine } from '../engine';

export interface TypedDefaults {
  terms: TypedTerms;
  dailyBudget?: string;
  lease?: string;
}

/** Changes the settings that are given. The file holds them as they were typed, so they are parsed only to check them. */
export async function saveDefaults({ home }: Engine, { terms, dailyBudget, lease }: TypedDefaults): Promise<void> {
  parseTerms(terms);
  if (dailyBudget !== undefined) parseBudget(dailyBudget);
  if (lease !== undefined) parseLease(lease);
  await changeSettings(home, { defaults: terms, dailyBudget, lease });
}
