// What a filled standby shows of the agents' set-up, which is settled before the local agents are ended.
import type { SetupGap } from '../../../shared/model/agent-setup';
import type { WardenState } from '../../../shared/model/warden-state';
import { listSome } from '../../../shared/text/quantities';
import { describeGap, nameOfItem } from '../../../shared/view/setup-text';
import type { Engine } from '../engine';
import { gapsFoundIn, rememberBrokenRules } from './comparison';
import type { SessionToMove } from './contents';
import type { HandoffPlan } from './plan';
import { missingIn } from './programs';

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

/** What the standby lacks that the preview did not say it would. */
export function describeSurprises(
  { preview }: HandoffPlan,
  standby: WardenState,
  found: readonly SetupGap[],
): string[] {
  const expected = preview.gaps.map(nameOfItem);
  const foreseen = missingIn(preview.programs);
  const programs = (standby.missingPrograms ?? []).filter((name) => !foreseen.includes(name));
  return [
    ...found.filter((gap) => !expected.includes(nameOfItem(gap))).map(describeGap),
    ...(programs.length > 0
      ? [`These programs were used here, and the sandbox lacks them: ${listSome(programs, 20)}.`]
      : []),
  ];
}
