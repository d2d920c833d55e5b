import { chmodSync, mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { processesWithHomeIn, startHost } from './host.mjs';
import { makeLaptop } from './laptop.mjs';
import { startModelServer } from './model-server.mjs';
import { LAB, requireLab } from './places.mjs';
import { signalAll, start } from './processes.mjs';

/**
 * A scripted model, a laptop, and a server that the laptop has added as "box", with both keys saved.
 * `behind` starts a double of some service, as `service`, which the server then reaches through its proxy.
 */
export async function makeWorld({ hostSettings = {}, isBare = false, disks = {}, behind } = {}) {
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
    async newHost(options) {
      const host = await startHost(join(disks.host ?? folder, `host-${++parts}`), options);
      hosts.push(host);
      return host;
    },
    /** Ends all that this world started, so that it takes no CPU from later tests. A sandbox ends with its warden. */
    async close() {
      for (const host of hosts) {
        signalAll(host.sandboxIds().map(host.wardenOf), 'SIGKILL');
        host.close();
      }
      model.close();
      for (const place of [folder, ...Object.values(disks)]) signalAll(processesWithHomeIn(place), 'SIGKILL');
      // What can't be removed yet goes with the whole lab.
      await start('rm', ['-rf', folder], { env: { PATH: `${LAB}/bin` } }).done;
    },
  };
  const service = await behind?.(folder, model);
  const [laptop, host] = await Promise.all([world.newLaptop(), world.newHost(service?.hostOptions)]);
  if (!isBare) laptop.setUp(host, hostSettings);
  return Object.assign(world, { laptop, host, service });
}
