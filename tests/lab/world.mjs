import { chmodSync, mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { startHost } from './host.mjs';
import { makeLaptop } from './laptop.mjs';
import { startModelServer } from './model-server.mjs';
import { LAB, requireLab } from './places.mjs';
import { signalAll } from './processes.mjs';

/** A scripted model, a laptop, and a server that the laptop has added as "box", with both keys saved. */
export async function makeWorld({ hostSettings = {}, isBare = false, disks = {} } = {}) {
  requireLab();
  const folder = mkdtempSync(join(LAB, 'w-'));
  chmodSync(folder, 0o755);
  const model = await startModelServer();
  const hosts = [];
  let parts = 0;
  const world = {
    folder,
    model,
    newLaptop: () => makeLaptop(join(disks.laptop ?? folder, `laptop-${++parts}`), model),
    newHost: async (options) =>
      hosts[hosts.push(await startHost(join(disks.host ?? folder, `host-${++parts}`), options)) - 1],
    /** The wardens that this world's hosts started take their sandboxes with them. */
    close() {
      for (const host of hosts) {
        signalAll(host.sandboxIds().map(host.wardenOf), 'SIGKILL');
        host.close();
      }
      model.close();
    },
  };
  const [laptop, host] = await Promise.all([world.newLaptop(), world.newHost()]);
  if (!isBare) laptop.setUp(host, hostSettings);
  return Object.assign(world, { laptop, host });
}
