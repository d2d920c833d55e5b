import { mayAct } from '../../../shared/rules/claim';
import { SECOND } from '../../../shared/text/quantities';
import { readClaim } from '../../store/fence';
import { findHost } from '../../store/hosts';
import { allRecords } from '../../store/records';
import type { Timer } from '../../system/clock';
import { realPathOrSame, relativeInside } from '../../system/files';
import type { Engine } from '../engine';

const TICK_MS = 250;
/** A tick that is this late means that the laptop slept, and the connections have probably died without saying so. */
const SLEPT_MS = 3 * SECOND;
const SIGN_OF_LIFE_MS = 500;

/** After each sleep, drops the dead connections and calls `onWake`. */
export function watchForWake({ clock, hosts }: Engine, onWake: () => void): Timer {
  let tickedAt = clock.sinceBoot().ms;
  return clock.every(TICK_MS, () => {
    const sinceLast = clock.sinceBoot().ms - tickedAt;
    tickedAt += sinceLast;
    if (sinceLast < SLEPT_MS) return;
    hosts.dropDead(SIGN_OF_LIFE_MS);
    onWake();
  });
}

/** If a folder's standby has probably taken over, connects to its host while the guard is still finding that out. */
export async function connectIfTakenOver({ home, clock, hosts }: Engine, cwd: string): Promise<void> {
  const folder = await realPathOrSame(cwd);
  for (const { id, host, repo, phase } of await allRecords(home)) {
    if (phase !== 'standby' || !repo || relativeInside(repo.root, folder) === null) continue;
    const claim = await readClaim(home, id);
    if (claim && !mayAct(claim, clock.sinceBoot())) await hosts.warmUp(await findHost(home, host));
  }
}
