import { AGENT_TITLES } from '../../../shared/model/agents';
import { NEW_METER } from '../../../shared/model/cost';
import { LidhopError, reportOf } from '../../../shared/model/errors';
import type { SandboxRecord } from '../../../shared/model/sandbox-record';
import { CARRY_ON, type Spec } from '../../../shared/model/spec';
import type { WardenState } from '../../../shared/model/warden-state';
import type { SandboxView } from '../../../shared/view/views';
import { LOCAL_AGENTS } from '../../agents/local';
import { withCut } from '../../checkpoint/history-cut';
import { ownCheckpoint } from '../../checkpoint/pack';
import { cacheState, readCachedState } from '../../store/cached-state';
import { markMoved } from '../../store/fence';
import { saveGrant } from '../../store/grants';
import { readRecord, recordEvent } from '../../store/records';
import { withRepoLock } from '../../store/repos';
import { ignore } from '../../system/async';
import type { Engine } from '../engine';
import { settle } from '../ownership/settle';
import { viewFor } from '../sandboxes/view';
import { resumeCommand } from '../sessions';
import { reached } from '../steps';
import { repairingStore } from '../store-upkeep';
import { recordSandbox } from './choose';
import { captureContents, sideFilesOf } from './contents';
import type { HandoffPlan } from './plan';
import { fillStandby, sendPack, type Watcher } from './standby';

/** With the standby ready and the local agent ended: sends what that did meanwhile together with "go". */
async function go(
  engine: Engine,
  plan: HandoffPlan,
  record: SandboxRecord,
  standby: WardenState,
  watcher: Watcher,
): Promise<void> {
  const { cargo, capture: first } = plan;
  const { checkpoint, store } = await captureContents(cargo, await sideFilesOf(cargo), first.checkpoint);
  await ownCheckpoint(store, checkpoint);
  const going = await recordEvent(engine.home, record, { type: 'sending go', base: checkpoint.id });

  if (cargo.place.id) await markMoved(engine.home, record.id, cargo.place.id);
  reached('handoff', 'going');

  watcher.progress(`Starting ${AGENT_TITLES[cargo.agent]} in ${record.id}`);
  const call = engine.hosts.to(plan.host);
  const params = { id: record.id, epoch: standby.ownership.epoch, prompt: plan.prompt ?? CARRY_ON, recovered: false };
  const state = await (checkpoint.id === first.checkpoint.id
    ? call('go', { ...params, checkpoint: null })
    : sendPack(store, withCut(checkpoint, standby.cut), [withCut(first.checkpoint, standby.cut)], watcher, (input) =>
        call('go', { ...params, checkpoint: checkpoint.id }, { input }),
      ));
  reached('handoff', 'gone');
  await cacheState(engine.home, state);
  await recordEvent(engine.home, going, { type: 'go confirmed' });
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
  if (!wasEnded) throw new LidhopError(code, message, hint);
  const here = `The session is still here, whole: ${resumeCommand(spec, plan.cargo.place)}`;
  throw new LidhopError(code, `${message} The agent here had been ended already.`, `${hint} ${here}`);
}

export interface HandoffWatcher extends Watcher {
  /** For an agent that hands itself off: the standby is ready, and the agent is ended once this resolves. */
  beforeEnding?: (id: string) => Promise<void>;
}

/** A handoff is a standby plus "go". Until the standby is ready, the local agent works on and it can be cancelled. */
export function handOff(engine: Engine, plan: HandoffPlan, watcher: HandoffWatcher): Promise<SandboxView> {
  const { cargo, capture, host, key, variables } = plan;
  return withRepoLock(engine.home, cargo.repo.root, async () => {
    const { record, spec, holds, cut } = await recordSandbox(engine, plan, { phase: 'preparing' });
    const { id } = spec;
    const call = engine.hosts.to(host);

    let wasEnded = false;
    let owning: Promise<void> | undefined;
    try {
      reached('handoff', 'recorded');
      watcher.progress(`${holds ? 'Reusing' : 'Creating'} the sandbox ${id} on ${host.name}`);
      // Copying the history takes a while, and only "go" has to wait for it.
      owning = repairingStore(engine.home, cargo.repo, () => ownCheckpoint(capture.store, capture.checkpoint));
      owning.catch(ignore);
      if (!holds) await call('create', { spec });
      reached('handoff', 'created');
      const { state: standby } = await fillStandby(
        engine,
        { call, spec, key, model: plan.model, variables, meter: NEW_METER, cut },
        capture.store,
        capture.checkpoint,
        holds ?? [],
        watcher,
      );
      await owning;
      reached('handoff', 'filled');
      watcher.signal?.throwIfAborted();
      // An agent's own handoff approves nothing.
      if (watcher.beforeEnding) await watcher.beforeEnding(id);
      else await saveGrant(engine.home, cargo.repo.root, { host: host.name, terms: plan.terms });
      if (plan.preview.isLive) watcher.progress('Ending the local agent');
      wasEnded = plan.preview.isLive;
      if (spec.sessionId) await LOCAL_AGENTS[cargo.agent].end(cargo.place);
      reached('handoff', 'local agent ended');
      await go(engine, plan, record, standby, watcher);
    } catch (error) {
      await owning?.catch(ignore);
      await afterFailure(engine, plan, spec, error, wasEnded);
    }
    const seen = await readCachedState(engine.home, id);
    if (!seen) throw new LidhopError('internal', `The handoff to ${id} was not recorded.`, 'Run `lidhop ls`.');
    return viewFor(engine, { ...record, phase: 'away' }, seen);
  });
}
