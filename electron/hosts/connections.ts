import { type Host, hostSchema } from '../../shared/model/host';
import { noop } from '../system/async';
import { logIgnored } from '../system/debug-log';
import type { BorrowConnection } from './connector';
import type { DriverContext, HostCaller, HostDriver } from './driver';
import { loadDriver } from './drivers';

/** Parsing drops whatever a caller has added to a host, and puts its fields in one order. */
const keyOf = (host: Host): string => JSON.stringify(hostSchema.parse(host));

/** The drivers of the hosts that this process has used. A host whose settings have changed gets a new one. */
export class HostConnections {
  private readonly drivers = new Map<string, Promise<HostDriver>>();

  constructor(private readonly context: DriverContext) {}

  driver(host: Host): Promise<HostDriver> {
    const key = keyOf(host);
    const driver = this.drivers.get(key) ?? loadDriver(host, this.context);
    this.drivers.set(key, driver);
    return driver;
  }

  /** Calls to a host. They connect by themselves. */
  to(host: Host): HostCaller {
    return async (method, params, options) => (await this.driver(host)).call(method, params, options);
  }

  /** From now on, a connection that is warmed up is borrowed if it can be. */
  borrowWith(borrow: BorrowConnection): void {
    this.context.connector.borrow = borrow;
  }

  /** Starts connecting ahead of the first call. A failure shows at that call. */
  warmUp(host: Host): Promise<void> {
    return this.driver(host).then((driver) => driver.warmUp(), noop);
  }

  /** A timeout that starts again whenever the user is being asked something. */
  withHostTimeout<T>(work: Promise<T>, limitMs: () => number, host: Host): Promise<T> {
    return this.context.connector.withHostTimeout(work, limitMs, host);
  }

  /** Whether the present connection to a host has shown a sign of life. */
  isAnswering(host: Host): boolean {
    return this.context.connector.isAnswering(host);
  }

  /** Drops the connections that have silently died, to one host or, after sleep, to all, so that the next call opens a new one. */
  dropDead(withinMs: number, host?: Host): void {
    for (const [key, loading] of this.drivers)
      if (!host || key === keyOf(host)) loading.then((driver) => driver.dropDead(withinMs, !host), noop);
  }

  /** Messages for the user about what the drivers did unasked. Each is returned once. */
  async takeNotices(): Promise<string[]> {
    return [...new Set((await this.loadedDrivers()).flatMap((driver) => driver.takeNotices()))];
  }

  /** Before `close`: stops the machines that this process would otherwise leave idle and billed. */
  async finish(): Promise<void> {
    const drivers = await this.loadedDrivers();
    await Promise.all(drivers.map((driver) => driver.finish().catch(logIgnored('stop the idle VMs'))));
  }

  close(): void {
    this.context.connector.close();
  }

  /** A driver that failed to load has reported that to its first caller. */
  private async loadedDrivers(): Promise<HostDriver[]> {
    const drivers = await Promise.all(Array.from(this.drivers.values(), (loading) => loading.catch(noop)));
    return drivers.filter((driver) => driver !== undefined);
  }
}
