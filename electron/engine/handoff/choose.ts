import { LidhopError } from '../../../shared/model/errors';
import { type Host, hostFacts } from '../../../shared/model/host';
import type { SandboxRecord } from '../../../shared/model/sandbox-record';
import type { Spec } from '../../../shared/model/spec';
import { isFullyReturned } from '../../../shared/model/warden-state';
import { isAway } from '../../../shared/rules/sandbox-record';
import { lidhopRefNames } from '../../checkpoint/return-refs';
import { readHistory } from '../../store/history';
import { forgetPulled } from '../../store/pulled';
import { allRecords, forgetRecord, recordEvent } from '../../store/records';
import { setSentFolders } from '../../store/sent-folders';
import type { Engine } from '../engine';
import { alreadyHandedOff, recordsOf, settle } from '../ownership/settle';
import { isShallow, isWorthCaching, shallowBoundaryFor } from './history';
import type { HandoffPlan } from './plan';
import { newSandboxId } from './sandbox-names';
import { type FirstCheckpoint, heldBy } from './standby';

interface SandboxChoice extends Omit<FirstCheckpoint, 'store' | 'checkpoint'> {
  id: string;
  /** It has to be created. */
  isNew: boolean;
}

export async function canReuse(engine: Engine, host: Host, id: string, spec: HandoffPlan['spec']): Promise<boolean> {
  return (await engine.hosts.driver(host)).canReuse(id, spec);
}

/**
 * Prefers a returned sandbox or a dismissed standby of this repo, which has its history and packages. Otherwise picks a
 * new name.
 */
async function chooseSandbox(
  engine: Engine,
  { contents, capture, host, historyBytes, spec: next }: HandoffPlan,
  mayAdopt: boolean,
): Promise<SandboxChoice> {
  const [{ sandboxes, unreadable }, refs] = await Promise.all([
    engine.hosts.to(host)('list', {}),
    lidhopRefNames({ cwd: contents.repo.root }),
  ]);
  const branches = refs.flatMap((name) => /^refs\/heads\/lidhop\/(.*)/.exec(name)?.[1] ?? []);
  for (const { id, phase, base, result } of await recordsOf(engine, contents.repo.root)) {
    const state = sandboxes.find(({ spec }) => spec.id === id);
    if (!state || state.spec.isolation !== host.isolation) continue;
    const adopts = mayAdopt && phase === 'standby' && state.state === 'standby';
    const isFree =
      phase === 'standby'
        ? adopts || state.state === 'stopped'
        : phase === 'home' && isFullyReturned(state, result?.checkpoint);
    if (!isFree || state.isOutdated) continue;
    if (!(await canReuse(engine, host, id, next))) {
      // The sandbox holds no work, and a cloud account may store only so many.
      await (await engine.hosts.driver(host)).discard(id);
      await forgetRecord(engine.home, id);
      continue;
    }
    const held = phase === 'standby' || base === state.base ? await heldBy(capture.store, state) : undefined;
    const cut = shallowBoundaryFor(capture.checkpoint, historyBytes, held !== undefined && !isShallow(held.cut));
    return { id, isNew: false, cut, held, adopts, isWorthCaching: isWorthCaching(historyBytes) };
  }
  const known = [
    ...(await allRecords(engine.home)).map(({ id }) => id),
    ...sandboxes.map(({ spec }) => spec.id),
    ...unreadable,
    ...branches,
  ];
  const cut = shallowBoundaryFor(capture.checkpoint, historyBytes, false);
  return { id: newSandboxId(new Set(known)), isNew: true, cut, isWorthCaching: isWorthCaching(historyBytes) };
}

/**
 * Fails if the repo is handed off or half returned, and dismisses its standby if it has one. One on the host
 * `keptOn` is only disarmed. The caller holds the repo's lock.
 */
async function requireFreeRepo(engine: Engine, root: string, keptOn?: string): Promise<void> {
  for (const record of (await recordsOf(engine, root)).filter(
    (candidate) => isAway(candidate) || candidate.phase === 'standby',
  ))
    if (await settle(engine, record, { staysUp: record.host === keptOn })) throw alreadyHandedOff(record);
  const last = (await readHistory(engine.home, root)).at(-1);
  if (!last || last.isFinished) return;
  const hint =
    last.kind === 'undo'
      ? 'Finish it with `lidhop undo`.'
      : `Finish it with \`lidhop back ${last.sandbox ?? ''}\`, or reverse it with \`lidhop undo\`.`;
  throw new LidhopError('busy', `The last ${last.kind} was cut short.`, hint);
}

/** Chooses the plan's sandbox, and records it before its host hears of it. The caller holds the repo's lock. */
export async function recordSandbox(
  engine: Engine,
  plan: HandoffPlan,
  start: { phase: 'standby' | 'preparing'; consentAt?: number },
): Promise<Omit<SandboxChoice, 'id'> & { record: SandboxRecord; spec: Spec }> {
  const { contents, host, terms } = plan;
  const { root } = contents.repo;
  const mayAdopt = start.phase === 'preparing' && hostFacts(host).hasStandingMachine;
  await requireFreeRepo(engine, root, mayAdopt ? host.name : undefined);
  const { id, ...choice } = await chooseSandbox(engine, plan, mayAdopt);
  if (mayAdopt && !choice.adopts) await requireFreeRepo(engine, root);
  await forgetPulled(engine.home, id);
  await setSentFolders(engine.home, id, plan.spec.extraFolders);
  const sandbox = { id, host: host.name, repo: contents.repo, variables: terms.env, ...start };
  const record = await recordEvent(engine.home, id, { type: 'chosen', sandbox });
  return { record, spec: { ...plan.spec, id }, ...choice };
}
