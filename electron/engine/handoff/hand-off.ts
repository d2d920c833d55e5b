import { NEW_METER } from '../../../shared/cost';
import { LidhopError, reportOf } from '../../../shared/errors';
import { AGENT_TITLES, CARRY_ON, type Spec } from '../../../shared/spec';
import type { SandboxView } from '../../../shared/views';
import { isSpent, type WardenState } from '../../../shared/warden-state';
import { LOCAL_AGENTS } from '../../agents/local';
import { type Checkpoint, readCheckpoint } from '../../git/checkpoint';
import { lidhopRefNames } from '../../git/kept-refs';
import { ownCheckpoint } from '../../git/pack';
import { ignore } from '../../system/async';
import type { Engine } from '../engine';
import { newSandboxId } from '../sandbox-names';
import { viewFor } from '../sandboxes/view';
import { resumeCommand } from '../sessions';
import { reached } from '../steps';
import {
  allRecords,
  forgetPulled,
  isAway,
  readRecord,
  readSeen,
  type SandboxRecord,
  saveRecord,
  saveSeen,
  withRepoLock,
} from '../store/records';
import { readUndoPoint } from '../store/undo-point';
import { captureCargo, sideFilesOf } from './cargo';
import type { HandoffPlan } from './plan';
import { alreadyHandedOff, recordsOf, settle } from './settle';
import { fillStandby, sendPack, type Watcher } from './standby';

/** A returned sandbox of this repo, with its history and installed packages, or else a new name. */
async function chooseSandbox(
  engine: Engine,
  { cargo, host }: HandoffPlan,
): Promise<{ id: string; holds?: Checkpoint[] }> {
  const { sandboxes, unreadable } = await engine.links.to(host)('list', {});
  const branches = (await lidhopRefNames({ cwd: cargo.repo.root })).flatMap(
    (name) => /^refs\/heads\/lidhop\/(.*)/.exec(name)?.[1] ?? [],
  );
  for (const { id, phase, base } of await recordsOf(engine, cargo.repo.root)) {
    const state = sandboxes.find(({ spec }) => spec.id === id);
    if (
      phase !== 'home' ||
      !state ||
      !isSpent(state) ||
      state.spec.isolation !== host.isolation ||
      branches.includes(id)
    )
      continue;
    const earlier = base && base === state.base ? await readCheckpoint(cargo.store, base).catch(ignore) : undefined;
    return { id, holds: earlier ? [earlier] : [] };
  }
  const known = [
    ...(await allRecords(engine.home)).map(({ id }) => id),
    ...sandboxes.map(({ spec }) => spec.id),
    ...unreadable,
    ...branches,
  ];
  return { id: newSandboxId(new Set(known)) };
}

async function requireFreeRepo(engine: Engine, root: string): Promise<void> {
  for (const record of (await recordsOf(engine, root)).filter(isAway))
    if (await settle(engine, record)) throw alreadyHandedOff(record);
  const point = await readUndoPoint(engine.home, root);
  if (point?.isPartlyUndone && !point.isFinished)
    throw new LidhopError('busy', 'The last undo was cut short.', 'Finish it with `lidhop undo`.');
  if (point && !point.isFinished) {
    throw new LidhopError(
      'busy',
      'The last return was cut short.',
      `Finish it with \`lidhop back ${point.sandbox}\`, or reverse it with \`lidhop undo\`.`,
    );
  }
}

/** With the standby ready and the local agent ended: sends what that did meanwhile together with "go". */
async function go(
  engine: Engine,
  plan: HandoffPlan,
  record: SandboxRecord,
  standby: WardenState,
  watcher: Watcher,
): Promise<void> {
  const { cargo, capture: first } = plan;
  const { checkpoint, store } = await captureCargo(cargo, await sideFilesOf(cargo), first.checkpoint);
  await ownCheckpoint(store, checkpoint);
  const going = await saveRecord(engine.home, { ...record, phase: 'going', base: checkpoint.id });

  reached('handoff', 'going');

  watcher.progress(`Starting ${AGENT_TITLES[cargo.agent]} in ${record.id}`);
  const call = engine.links.to(plan.host);
  const params = { id: record.id, epoch: standby.ownership.epoch, prompt: plan.prompt ?? CARRY_ON, recovered: false };
  const state = await (checkpoint.id === first.checkpoint.id
    ? call('go', { ...params, checkpoint: null })
    : sendPack(store, checkpoint, [first.checkpoint], watcher, (input) =>
        call('go', { ...params, checkpoint: checkpoint.id }, { input }),
      ));
  reached('handoff', 'gone');
  await saveSeen(engine.home, state);
  await saveRecord(engine.home, { ...going, phase: 'away' });
}

/** Whatever went wrong, the warden has the last word on who owns the session. */
async function afterFailure(
  engine: Engine,
  plan: HandoffPlan,
  spec: Spec,
  error: unknown,
  wasEnded: boolean,
): Promise<void> {
  const record = await readRecord(engine.home, spec.id);
  if (record && (await settle(engine, record))) return;
  const { code, message, hint } = reportOf(error);
  const here = wasEnded ? ` The session is still here, whole: ${resumeCommand(spec, plan.cargo.place)}` : '';
  throw new LidhopError(code, message, hint + here);
}

/** A handoff is a standby plus "go". Until the standby is ready, the local agent works on and it can be cancelled. */
export function handOff(engine: Engine, plan: HandoffPlan, watcher: Watcher): Promise<SandboxView> {
  const { cargo, capture, host, key, variables } = plan;
  return withRepoLock(engine.home, cargo.repo.root, async () => {
    await requireFreeRepo(engine, cargo.repo.root);
    const { id, holds } = await chooseSandbox(engine, plan);
    const spec = { ...plan.spec, id };
    const call = engine.links.to(host);
    await forgetPulled(engine.home, id);
    const record = await saveRecord<SandboxRecord>(engine.home, {
      id,
      host: host.name,
      repo: cargo.repo,
      phase: 'preparing',
      base: null,
      variables: Object.keys(variables),
      result: null,
    });

    let wasEnded = false;
    try {
      reached('handoff', 'recorded');
      watcher.progress(`${holds ? 'Reusing' : 'Creating'} the sandbox ${id} on ${host.name}`);
      await Promise.all([holds ?? call('create', { spec }), ownCheckpoint(capture.store, capture.checkpoint)]);
      reached('handoff', 'created');
      const standby = await fillStandby(
        engine,
        { call, spec, key, variables, meter: NEW_METER },
        cargo.store,
        capture.checkpoint,
        holds ?? [],
        watcher,
      );
      reached('handoff', 'filled');
      watcher.signal?.throwIfAborted();
      if (plan.preview.isLive) watcher.progress('Ending the local agent');
      wasEnded = plan.preview.isLive;
      if (spec.sessionId) await LOCAL_AGENTS[cargo.agent].end(cargo.place);
      reached('handoff', 'local agent ended');
      await go(engine, plan, record, standby, watcher);
    } catch (error) {
      await afterFailure(engine, plan, spec, error, wasEnded);
    }
    const seen = await readSeen(engine.home, id);
    if (!seen) throw new LidhopError('internal', `The handoff to ${id} was not recorded.`, 'Run `lidhop ls`.');
    return viewFor(engine, { ...record, phase: 'away' }, seen);
  });
}
