// What a filled standby shows of the agents' set-up, which is settled before the local agents are ended.
import type { SetupGap } from '../../../shared/model/agent-setup';
import type { WardenState } from '../../../shared/model/warden-state';
import { listSome } from '../../../shared/text/quantities';
import type { HandoffPreview } from '../../../shared/view/handoff-views';
import { describeGap, nameOfItem } from '../../../shared/view/setup-text';
import type { Engine } from '../engine';
import { gapsFoundIn, rememberBrokenRules } from './comparison';
import type { SessionToMove } from './contents';
import type { HandoffPlan } from './plan';
import { missingIn } from './programs';
import { setupsOf } from './read-setups';

/** The parts of the set-up that don't work in the standby. The rules among them are saved for the next preview. */
export async function noteFindings(
  engine: Engine,
  { contents, host, preview }: HandoffPlan,
  standby: WardenState,
  sessions: readonly SessionToMove[] = contents.sessions,
): Promise<SetupGap[]> {
  const found = gapsFoundIn(standby, sessions);
  const place = { mainRepo: contents.mainRepo, host: host.name, predicted: preview.programs };
  await rememberBrokenRules(engine, place, sessions, found);
  return found;
}

/** What the standby lacks, but for what the user has been `told` already. */
export function describeFindings(
  standby: WardenState,
  sessions: readonly SessionToMove[],
  told: Pick<HandoffPreview, 'gaps' | 'programs'>,
): string[] {
  const toldGaps = told.gaps.map(nameOfItem);
  const gaps = gapsFoundIn(standby, sessions).filter((gap) => !toldGaps.includes(nameOfItem(gap)));
  // A program that the set-up starts is named with the part that needs it.
  const ofSetup = setupsOf(sessions).flatMap(({ programs }) => programs.map(({ program }) => program));
  const named = [...ofSetup, ...missingIn(told.programs)];
  const programs = (standby.missingPrograms ?? []).filter((name) => !named.includes(name));
  const aboutPrograms = `The sandbox lacks ${listSome(programs, 20)}, which the agent ran here.`;
  return [...gaps.map(describeGap), ...(programs.length > 0 ? [aboutPrograms] : [])];
}
