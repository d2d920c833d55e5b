import { isDeepStrictEqual } from 'node:util';
import { NEW_METER } from '../../shared/model/cost';
import { hasCode, LidhopError } from '../../shared/model/errors';
import type { ShallowBoundary } from '../../shared/model/manifest';
import type { SandboxRecord } from '../../shared/model/sandbox-record';
import { DEFAULT_PATIENCE_MS, sessionSpecSchema, type Spec } from '../../shared/model/spec';
import type { WardenState } from '../../shared/model/warden-state';
import type { SessionView } from '../../shared/view/handoff-views';
import { buildDevcontainer } from '../engine/devcontainer/build';
import type { Engine } from '../engine/engine';
import { canReuse, recordSandbox } from '../engine/handoff/choose';
import type { HostChoice } from '../engine/handoff/fallback';
import { type HandoffPlan, planHandoff } from '../engine/handoff/plan';
import { heldBy, type HeldCheckpoint } from '../engine/handoff/standby';
import { recordsOf } from '../engine/ownership/settle';
import { cacheState } from '../store/cached-state';
import { type Consent, termsIn } from '../store/consents';
import { log } from '../store/log';
import { withRepoLock } from '../store/repos';
import { noop } from '../system/async';

/** A handoff's plan under the terms that the user agreed to. The repo's own file can no longer change them. */
export async function planStandby(
  engine: Engine,
  session: SessionView,
  consent: Consent,
  hosts: HostChoice,
): Promise<HandoffPlan> {
  const terms = await termsIn(session.repo, consent);
  const { repo: cwd, agent, id } = session;
  const plan = await planHandoff(engine, {
    cwd,
    agent,
    session: id,
    // The others are added once the standby is open.
    only: 'session',
    ...hosts,
    terms,
    defaults: terms,
    isStanding: true,
    agreement: consent.agreement ?? 'earlier release',
  });
  // A return may have ended the agent since the sessions were read. Reusing its sandbox would hide that return.
  if (!plan.preview.isLive) throw new LidhopError('no_session', 'The session has ended.');
  return { ...plan, spec: { ...plan.spec, automatic: true, firstPrompt: consent.prompt } };
}

/** Whether a standby that was made for `old` can serve `next` as it is, with its set-up done. */
function canServe(old: Spec, next: HandoffPlan['spec']): boolean {
  // These fields are sent again for each session, so a difference in them doesn't count.
  const sessionFields = Object.fromEntries(
    Object.keys(sessionSpecSchema.shape).map((name) => [name, old[name as keyof Spec]]),
  );
  const stored = { patienceMs: DEFAULT_PATIENCE_MS, ...old };
  return isDeepStrictEqual(stored, JSON.parse(JSON.stringify({ ...next, ...sessionFields, id: old.id })));
}

export interface StandbySandbox {
  record: SandboxRecord;
  state: WardenState;
  /** What need not be sent again. */
  held: HeldCheckpoint | undefined;
  /** Where the sandbox's history ends until the rest of it has been sent. */
  boundary: ShallowBoundary;
}

/** Finds the repo's standby on the planned host, or prepares one if there is none under the terms now agreed. */
export function openStandby(engine: Engine, plan: HandoffPlan, consent: Consent): Promise<StandbySandbox> {
  const { host, keys, variables } = plan;
  const { root } = plan.contents.repo;
  const call = engine.hosts.to(host);
  return withRepoLock(engine.home, root, async () => {
    const existing = (await recordsOf(engine, root)).find(
      (record) => record.phase === 'standby' && record.host === host.name,
    );
    const state =
      existing &&
      (await call('status', { id: existing.id }).catch((error: unknown) => {
        if (!hasCode(error, 'sandbox_lost')) throw error;
      }));
    const isUsable =
      state && state.base && state.state !== 'lost' && state.ownership.owner === 'laptop' && !state.returnedTo;
    const isAsAgreed = existing?.consentAt === consent.at && isUsable && canServe(state.spec, plan.spec);
    if (isAsAgreed && !state.isOutdated && (await canReuse(engine, host, existing.id, plan.spec))) {
      return { record: existing, state, held: await heldBy(plan.capture.store, state), boundary: state.cut };
    }

    for (const warning of await buildDevcontainer(engine, plan, { progress: noop }))
      log(engine.home, `${root}: ${warning}`);
    const recorded = await recordSandbox(engine, plan, { phase: 'standby', consentAt: consent.at });
    const { record, spec } = recorded;
    const { id } = spec;
    if (recorded.isNew) await call('create', { spec });
    const prepared = await cacheState(
      engine.home,
      await call('prepare', { id, spec, ...keys, variables, meter: NEW_METER }),
    );
    return { record, state: prepared, held: recorded.held, boundary: recorded.cut };
  });
}
