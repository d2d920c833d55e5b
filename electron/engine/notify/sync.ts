import type { Host } from '../../../shared/model/host';
import { canNotify } from '../../../shared/model/notify';
import { thisComputer } from '../../store/computer';
import { notifyRevision, readNotifyTargets } from '../../store/notify-targets';
import type { Engine } from '../engine';

/** Gives a host this computer's notification targets, unless `revisions`, from its listing, shows that it has them. */
export async function syncNotifyTargets(
  engine: Engine,
  host: Host,
  revisions: Record<string, string> | undefined,
): Promise<void> {
  if (!revisions) return;
  const revision = canNotify(host) ? await notifyRevision(engine.home) : undefined;
  const { id: computerId } = await thisComputer(engine.home);
  if (revisions[computerId] === revision) return;
  const settings =
    revision === undefined ? null : { revision, hostName: host.name, targets: await readNotifyTargets(engine.home) };
  await engine.hosts.to(host)('setNotifyTargets', { computerId, settings });
}
