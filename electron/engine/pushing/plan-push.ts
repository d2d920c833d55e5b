import { join } from 'node:path';
import type { ForgeToken } from '../../../shared/model/credential';
import { hasCode, LidhopError, messageOf, reportOf } from '../../../shared/model/errors';
import type { Host } from '../../../shared/model/host';
import { type PushAccess, repoUrlOf } from '../../../shared/model/push';
import { isWardenOutside } from '../../../shared/model/spec';
import type { Terms } from '../../../shared/model/terms';
import type { HandoffPreview } from '../../../shared/view/handoff-views';
import { pushTargetOf } from '../../../shared/view/push-view';
import { noForgeToken, readForgeToken, saveForgeTokenCheck } from '../../store/forge-tokens';
import { logIgnored } from '../../system/debug-log';
import { readText } from '../../system/files';
import type { Engine } from '../engine';
import { findOrigin } from './origin';

export interface PushPlan {
  /** Undefined if nothing may be pushed. */
  access?: PushAccess;
  token?: ForgeToken;
  /** What the preview showed, for terms that are kept for later. */
  terms: Pick<Terms, 'push' | 'pushRepo'>;
}

const NO_PUSH: PushPlan = { terms: { push: [], pushRepo: undefined } };

export interface PushSubject {
  info: { root: string };
  terms: Terms;
  /** The part of the terms that was asked for this time, or in a consent, and is not just a default. */
  request: { terms: Partial<Terms> };
}

async function findAccess(
  { home }: Engine,
  root: string,
  branches: string[],
  agreedRepo: string | undefined,
): Promise<PushAccess> {
  const access = { ...(await findOrigin(home, root)), branches };
  if (agreedRepo === undefined || agreedRepo === repoUrlOf(access)) return access;
  throw new LidhopError(
    'push_unavailable',
    `You allowed pushing to ${agreedRepo}, and the origin is now ${repoUrlOf(access)}.`,
    'Allow it anew with --push, or go without with --push none.',
  );
}

/** Tries the token from the host, and records what that showed. */
async function proveToken({ home, hosts }: Engine, host: Host, access: PushAccess, token: ForgeToken): Promise<void> {
  try {
    await hosts.to(host)('provePush', { access, token: token.key });
  } catch (error) {
    if (hasCode(error, 'key_rejected'))
      await saveForgeTokenCheck(home, token.baseUrl, { status: 'refused', problem: reportOf(error) });
    throw error;
  }
  await saveForgeTokenCheck(home, token.baseUrl, { status: 'working', problem: null });
}

async function lfsWarnings(root: string): Promise<string[]> {
  const attributes = await readText(join(root, '.gitattributes')).catch(logIgnored('read .gitattributes'));
  return /^[^#\n]*\sfilter=lfs\b/m.test(attributes ?? '')
    ? ['Git LFS files are neither fetched nor pushed. One that the agent changes would be pushed as a plain file.']
    : [];
}

/**
 * Finds where the agent may push, tries the token from the host, and adds both to the preview. A default that doesn't apply
 * to this repo or host is dropped with a warning, where a flag would fail.
 */
export async function planPush(
  engine: Engine,
  { info: { root }, terms, request }: PushSubject,
  host: Host | undefined,
  preview: HandoffPreview,
): Promise<PushPlan> {
  const branches = terms.push ?? [];
  if (branches.length === 0) return NO_PUSH;
  const isAskedFor = request.terms.push !== undefined;
  const agreedRepo = (isAskedFor ? request.terms : terms).pushRepo;
  const goWithout = (error: unknown): PushPlan => {
    preview.warnings.push(`The agent can’t push. ${messageOf(error)}`);
    return NO_PUSH;
  };

  if (host && !isWardenOutside(host.isolation)) {
    const message = `On ${host.name} the agent could read the forge’s token, and push anything with it.`;
    const error = new LidhopError(
      'push_unavailable',
      message,
      'Use a server that isolates, or hand off with --push none.',
    );
    // A standby on a fallback host is better than none.
    if (isAskedFor && agreedRepo === undefined) throw error;
    return goWithout(error);
  }
  let access: PushAccess;
  try {
    access = await findAccess(engine, root, branches, agreedRepo);
  } catch (error) {
    if (isAskedFor || !hasCode(error, 'push_unavailable', 'no_key')) throw error;
    return goWithout(error);
  }
  preview.push = pushTargetOf(access);
  preview.warnings.push(...(await lfsWarnings(root)));
  const token = await readForgeToken(engine.home, access.baseUrl);
  if (!token) throw noForgeToken(access.baseUrl);
  try {
    if (host) await proveToken(engine, host, access, token);
  } catch (error) {
    // A forge that was reached when the user agreed is having an outage, which must not leave a session unprotected.
    if (agreedRepo === undefined || !hasCode(error, 'forge_unreachable')) throw error;
    preview.warnings.push(`The forge’s token is unchecked. ${messageOf(error)}`);
  }
  return { access, token, terms: { push: branches, pushRepo: repoUrlOf(access) } };
}
