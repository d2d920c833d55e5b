import type { Host, HostKind, HostOfKind } from '../../shared/model/host';
import type { DriverContext, HostDriver } from './driver';

interface DriverModule<H extends Host> {
  openDriver(host: H, context: DriverContext): HostDriver | Promise<HostDriver>;
}

/** Every kind of host. A driver is loaded only when it is used, which keeps the CLI quick to start. */
const DRIVERS: { [Kind in HostKind]: () => Promise<DriverModule<HostOfKind<Kind>>> } = {
  ssh: () => import('./ssh/driver'),
  local: () => import('./local/driver'),
  cloud: () => import('./cloud/driver'),
};

export async function loadDriver(host: Host, context: DriverContext): Promise<HostDriver> {
  const module: DriverModule<Host> = await DRIVERS[host.kind]();
  return module.openDriver(host, context);
}
