// Where the hosts send notifications: adding, removing and testing that.
import { LidhopError, reportOf } from '../../../shared/model/errors';
import { type Host, hostFacts } from '../../../shared/model/host';
import { canNotify, cannotNotify, type NotifyTargetView } from '../../../shared/model/notify';
import type { Check } from '../../../shared/protocol/calls';
import { cleanAccessToken, cleanAddress, warningsAbout } from '../../notify/target-input';
import { thisComputer } from '../../store/computer';
import { findHost } from '../../store/hosts';
import {
  deleteNotifyTarget,
  listNotifyTargets,
  readNotifyTargets,
  storeNotifyTarget,
} from '../../store/notify-targets';
import type { Engine } from '../engine';
import { hostsInUse } from '../sandboxes/list';
import { syncNotifyTargets } from './sync';

async function tellHost(engine: Engine, host: Host): Promise<void> {
  if (!hostFacts(host).hasStandingMachine) return;
  await syncNotifyTargets(engine, host, (await engine.hosts.to(host)('list', {})).notifyRevisions);
}

/** Returns a warning for each host that could not be told. */
async function tellHosts(engine: Engine): Promise<string[]> {
  const tell = (host: Host): Promise<string[]> =>
    tellHost(engine, host).then(
      () => [],
      (error: unknown) => [
        `${host.name} goes on as before until this computer next reaches it. ${reportOf(error).message}`,
      ],
    );
  return (await Promise.all((await hostsInUse(engine)).map(tell))).flat();
}

export interface TargetRequest {
  kind: NotifyTargetView['kind'];
  url: string;
  titlesOnly: boolean;
  /** Called only once the URL has been accepted, so that nobody pastes a token in vain. */
  readToken?: () => Promise<string> | string;
}

export interface AddedTarget extends NotifyTargetView {
  /** An ntfy topic's URL, which the phone needs. Null for a webhook. */
  url: string | null;
  warnings: string[];
}

export async function addNotifyTarget(engine: Engine, request: TargetRequest): Promise<AddedTarget> {
  const { kind, titlesOnly, readToken } = request;
  const address = cleanAddress(kind, request.url);
  const target = { ...address, titlesOnly, token: readToken ? cleanAccessToken(await readToken()) : null };
  const { warning, ...view } = await storeNotifyTarget(engine.home, target);
  const unable = (await hostsInUse(engine)).filter((host) => !canNotify(host)).map(cannotNotify);
  const warnings = [...warningsAbout(target), ...(warning ? [warning] : []), ...unable, ...(await tellHosts(engine))];
  return { ...view, url: kind === 'ntfy' ? address.url : null, warnings };
}

/** `typed` is a target's name or its URL. It may be left out while there is only one. */
async function findTarget(home: string, typed: string | undefined): Promise<string> {
  const names = (await listNotifyTargets(home)).map(({ name }) => name);
  if (names.length === 0) throw new LidhopError('no_notify_target', 'No notifications are set up.');
  const hint = `Name one of: ${names.join(', ')}.`;
  if (typed === undefined && names.length > 1)
    throw new LidhopError('usage', 'Notifications go to several places.', hint);
  const isAt = ({ url }: { url: string }): boolean => url.replace(/\/+$/, '') === typed?.trim().replace(/\/+$/, '');
  const found =
    names.find((name) => (typed ?? name).toLowerCase() === name) ?? (await readNotifyTargets(home)).find(isAt)?.name;
  if (found === undefined) throw new LidhopError('no_notify_target', 'Notifications go to no such place.', hint);
  return found;
}

export async function removeNotifyTarget(
  engine: Engine,
  typed?: string,
): Promise<{ name: string; warnings: string[] }> {
  const name = await findTarget(engine.home, typed);
  await deleteNotifyTarget(engine.home, name);
  return { name, warnings: await tellHosts(engine) };
}

/** The URL that a phone subscribes to. */
export async function ntfyTopicUrl({ home }: Engine, typed?: string): Promise<string> {
  const name = await findTarget(home, typed);
  const target = (await readNotifyTargets(home)).find((one) => one.name === name);
  if (target?.service !== 'ntfy')
    throw new LidhopError('usage', `${name} is a webhook, whose URL is never shown again.`, 'Name an ntfy topic.');
  return target.url;
}

export interface NotifyTest {
  /** Null is this computer. */
  host: string | null;
  checks: Check[];
}

async function testFrom(engine: Engine, host: Host, name: string | undefined): Promise<Check[]> {
  if (!canNotify(host)) return [{ name: 'isolation', status: 'warn', detail: cannotNotify(host) }];
  try {
    await tellHost(engine, host);
    const { id: computerId } = await thisComputer(engine.home);
    return await engine.hosts.to(host)('testNotifyTargets', { computerId, name });
  } catch (error) {
    const { message, hint } = reportOf(error);
    return [{ name: 'connection', status: 'fail', detail: message, fix: hint }];
  }
}

/** Sends a message from each host, as at night. With no host that can, it is sent from this computer. */
export async function testNotifyTargets(engine: Engine, only: { name?: string; host?: string }): Promise<NotifyTest[]> {
  const { home } = engine;
  const isEmpty = (await listNotifyTargets(home)).length === 0;
  const name = only.name !== undefined || isEmpty ? await findTarget(home, only.name) : undefined;
  const hosts = only.host === undefined ? await hostsInUse(engine) : [await findHost(home, only.host)];
  const tests: NotifyTest[] = await Promise.all(
    hosts.map(async (host) => ({ host: host.name, checks: await testFrom(engine, host, name) })),
  );
  if (only.host !== undefined || hosts.some(canNotify)) return tests;
  // This loads Node's HTTP clients, which most commands don't need.
  const { sendTest } = await import('../../notify/sender');
  const targets = (await readNotifyTargets(home)).filter((target) => (name ?? target.name) === target.name);
  const checks = await Promise.all(targets.map((target) => sendTest(target, 'this computer')));
  return [...tests, { host: null, checks }];
}
