// How the agents in a sandbox differ from those on the laptop: as the preview expects it, and as a real sandbox shows it.
import type { SetupGap } from '../../../shared/model/agent-setup';
import type { Host } from '../../../shared/model/host';
import type { WardenState } from '../../../shared/model/warden-state';
import type { HandoffPreview, ProgramView } from '../../../shared/view/handoff-views';
import { distinctItems, nameOfItem, rulesBeyond } from '../../../shared/view/setup-text';
import { readBrokenRules, saveBrokenRules } from '../../store/broken-rules';
import type { Engine } from '../engine';
import type { SessionToMove } from './contents';
import { gapsWithout, missingIn } from './programs';
import { setupsOf } from './read-setups';

const carriedNames = (sessions: readonly SessionToMove[]): string[] =>
  setupsOf(sessions)
    .flatMap(({ carried, programs }) => [...carried, ...programs.map(({ neededBy }) => neededBy)])
    .map(nameOfItem);

export async function compareSetups(
  { home }: Engine,
  mainRepo: string,
  host: Host | undefined,
  sessions: readonly SessionToMove[],
  programs: ProgramView[],
): Promise<Pick<HandoffPreview, 'carried' | 'gaps' | 'programs'>> {
  const setups = setupsOf(sessions);
  const names = carriedNames(sessions);
  const brokenBefore = (host ? await readBrokenRules(home, mainRepo, host.name) : [])
    .filter((rule) => names.includes(nameOfItem(rule)))
    .map((rule) => ({ ...rule, reason: `${rule.reason}, going by the last rehearsal` }));
  const gaps = distinctItems([
    ...setups.flatMap((setup) => setup.gaps),
    ...gapsWithout(missingIn(programs), sessions),
    ...brokenBefore,
  ]).sort((a, b) => Number(b.isRule) - Number(a.isRule));
  const absent = new Set(gaps.map(nameOfItem));
  const carried = distinctItems(setups.flatMap((setup) => setup.carried));
  return { carried: carried.filter((item) => !absent.has(nameOfItem(item))), gaps, programs };
}

/** The parts of the sessions' set-up that came along, and don't work in this sandbox. */
export const gapsFoundIn = (
  { missingPrograms = [], rehearsal }: WardenState,
  sessions: readonly SessionToMove[],
): SetupGap[] => distinctItems([...gapsWithout(missingPrograms, sessions), ...(rehearsal?.gaps ?? [])]);

/** Saves the rules among `found` that a preview could not have foreseen from `predicted`. */
export async function rememberBrokenRules(
  { home }: Engine,
  { mainRepo, host, predicted }: { mainRepo: string; host: string; predicted: readonly ProgramView[] },
  sessions: readonly SessionToMove[],
  found: readonly SetupGap[],
): Promise<void> {
  const tried = carriedNames(sessions);
  const ofOtherSessions = rulesBeyond(await readBrokenRules(home, mainRepo, host), [
    ...tried,
    ...found.map(nameOfItem),
  ]);
  const foreseen = gapsWithout(missingIn(predicted), sessions).map(nameOfItem);
  await saveBrokenRules(home, mainRepo, host, [...ofOtherSessions, ...rulesBeyond(found, foreseen)]);
}
