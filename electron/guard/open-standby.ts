import { isDeepStrictEqual } from 'node:util';
import { NEW_METER } from '../../shared/model/cost';
import { hasCode } from '../../shared/model/errors';
import type { ShallowBoundary } from '../../shared/model/manifest';
import { sessionSpecSchema, type Spec } from '../../shared/model/spec';
import type { WardenState } from '../../shared/model/warden-state';
import type { SessionView } from '../../shared/view/views';
import { type Checkpoint, readCheckpoint } from '../checkpoint/checkpoint';
import { withCut } from '../checkpoint/history-cut';
import type { Engine } from '../engine/engine';
import { canReuse, recordSandbox } from '../engine/handoff/choose';
import type { HostChoice } from '../engine/handoff/fallback';
import { type HandoffPlan, planHandoff } from '../engine/handoff/plan';
import { recordsOf } from '../engine/ownership/settle';
import { type Consent, termsIn } from '../store/consents';
import { cacheState, type SandboxRecord, withRepoLock } from '../store/records';
import { ignore } from '../system/async';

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
    ...hosts,
    terms,
    defaults: terms,
    isStanding: true,
  });
  return { ...plan, spec: { ...plan.spec, automatic: true, firstPrompt: consent.prompt } };
}

/** Whether a standby that was made for `old` can serve `next` as it is, with its set-up done. */
function isSameKind(old: Spec, next: HandoffPlan['spec']): boolean {
  const session = Object.fromEntries(
    Object.keys(sessionSpecSchema.shape).map((name) => [name, old[name as keyof Spec]]),
  );
  return isDeepStrictEqual(old, JSON.parse(JSON.stringify({ ...next, ...session, id: old.id })));
}

export interface OpenStandby {
  record: SandboxRecord;
  state: WardenState;
  /** A checkpoint that its store has, which need not be sent again, and where the history is cut off for now. */
  holds: Checkpoint | undefined;
  cut: ShallowBoundary;
}

/** The repo's standby as it is, or made anew if the user has agreed to other terms since. */
export function openStandby(engine: Engine, plan: HandoffPlan, consent: Consent): Promise<OpenStandby> {
  const { cargo, host, key, variables } = plan;
  const call = engine.hosts.to(host);
  return withRepoLock(engine.home, cargo.repo.root, async () => {
    const existing = (await recordsOf(engine, cargo.repo.root)).find(
      (found) => found.phase === 'standby' && found.host === host.name,
    );
    const state =
      existing &&
      (await call('status', { id: existing.id }).catch((error: unknown) => {
        if (!hasCode(error, 'sandbox_lost')) throw error;
      }));
    const isUsable =
      state && state.base && state.state !== 'lost' && state.ownership.owner === 'laptop' && !state.returnedTo;
    const isAsAgreed = existing?.consentAt === consent.at && isUsable && isSameKind(state.spec, plan.spec);
    if (isAsAgreed && !state.isOutdated && (await canReuse(engine, host, existing.id, plan.spec))) {
      const base = await readCheckpoint(plan.capture.store, state.base ?? '').catch(ignore);
      return { record: existing, state, holds: base && withCut(base, state.cut), cut: state.cut };
    }

    const { record, spec, holds, cut } = await recordSandbox(engine, plan, { phase: 'standby', consentAt: consent.at });
    const { id } = spec;
    if (!holds) await call('create', { spec });
    const prepared = await cacheState(
      engine.home,
      await call('prepare', { id, spec, key, variables, meter: NEW_METER }),
    );
    return { record, state: prepared, holds: holds?.[0], cut };
  });
}
