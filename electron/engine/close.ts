import { finishesWithin } from '../system/async';
import type { Engine } from './engine';

/** Stops the VMs that would be left idle, passes on what the hosts have to report, and closes every connection. */
export async function releaseHosts({ hosts }: Engine, onNotice: (text: string) => void): Promise<void> {
  await hosts.finish();
  for (const notice of await hosts.takeNotices()) onNotice(notice);
  hosts.close();
}

/** For an app that is quitting, and must not hang on a provider. A VM left running stops at its provider's deadline. */
export async function releaseHostsWithin({ hosts }: Engine, milliseconds: number): Promise<void> {
  await finishesWithin(hosts.finish(), milliseconds);
  hosts.close();
}
