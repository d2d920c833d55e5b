import type { SetupGap } from '../../../shared/model/agent-setup';
import { AGENT_TITLES } from '../../../shared/model/agents';
import { NEW_METER } from '../../../shared/model/cost';
import { LidhopError, reportOf } from '../../../shared/model/errors';
import type { SandboxRecord } from '../../../shared/model/sandbox-record';
import { CARRY_ON } from '../../../shared/model/spec';
import type { WardenState } from '../../../shared/model/warden-state';
import { rulesBeyond } from '../../../shared/view/setup-text';
import type { SandboxView } from '../../../shared/view/views';
import { ownCheckpoint } from '../../checkpoint/pack';
import { withShallowBoundary } from '../../checkpoint/shallow-boundary';
import { cacheState, readCachedState } from '../../store/cached-state';
import { markMoved } from '../../store/fence';
import { readGrant, saveGrant } from '../../store/grants';
import { readRecord, recordEvent } from '../../store/records';
import { withRepoLock } from '../../store/repos';
import { noop } from '../../system/async';
import { markStepReached } from '../../system/steps';
import { buildDevcontainer } from '../devcontainer/build';
import type { Engine } from '../engine';
import { commandToReopen, storedLaunch } from '../launches';
import { settle } from '../ownership/settle';
import { viewFor } from '../sandboxes/view';
import { laptopSessionsOf } from '../sessions';
import { repairingStore } from '../store-upkeep';
import { requireAgreedRules } from './agreement';
import { recordSandbox } from './choose';
import { captureContents, sideFilesOf } from './contents';
import { endLocalAgents } from './end-agents';
import { describeFindings, noteFindings } from './findings';
import type { HandoffPlan } from './plan';
import { agreementOf } from './read-setups';
import { type ProgressReporter, sendPack } from './send-pack';
import { agentsOf } from './session-group';
import { fillStandby, rehearseIn } from './standby';

/** Sends "go", with whatever the local agents did while the standby was being filled. They have been ended by now. */
async function go(
  engine: Engine,
  plan: HandoffPlan,
  record: SandboxRecord,
  standby: WardenState,
  reporter: ProgressReporter,
): Promise<void> {
  const { contents, capture: first } = plan;
  const { checkpoint, store } = await captureContents(contents, await sideFilesOf(contents), {
    earlier: first.checkpoint,
    owned: first.checkpoint,
  });
  if (checkpoint.id !== first.checkpoint.id) await ownCheckpoint(store, checkpoint, standby.cut, first.checkpoint);
  const going = await recordEvent(engine.home, record, { type: 'sending go', base: checkpoint.id });

  await markMoved(
    engine.home,
    record.id,
    laptopSessionsOf(plan.spec, contents.repo.root).map(({ place }) => place.id),
  );
  markStepReached('handoff', 'going');

  const titles = agentsOf(contents.sessions).map((agent) => AGENT_TITLES[agent]);
  reporter.progress(`Starting ${titles.join(' and ')} in ${record.id}`);
  const call = engine.hosts.to(plan.host);
  const { question, otherSessions } = plan.spec;
  const params = {
    id: record.id,
    epoch: standby.ownership.epoch,
    prompt: plan.prompt ?? CARRY_ON,
    recovered: false,
    sessions: { question, otherSessions },
  };
  const state = await (checkpoint.id === first.checkpoint.id
    ? call('go', { ...params, checkpoint: null })
    : sendPack(
        store,
        withShallowBoundary(checkpoint, standby.cut),
        [withShallowBoundary(first.checkpoint, standby.cut)],
        reporter,
        (input) => call('go', { ...params, checkpoint: checkpoint.id }, { input }),
      ));
  markStepReached('handoff', 'gone');
  await cacheState(engine.home, state);
  await recordEvent(engine.home, going, { type: 'go confirmed' });
}

/** Whatever went wrong, the warden decides who owns the session. Throws unless the handoff took place after all. */
async function afterFailure(
  engine: Engine,
  plan: HandoffPlan,
  id: string,
  error: unknown,
  wasEnded: boolean,
): Promise<void> {
  const record = await readRecord(engine.home, id);
  if (record && (await settle(engine, record))) return;
  const { code, message, hint } = reportOf(error);
  const sessions = laptopSessionsOf(plan.spec, plan.contents.repo.root);
  const isOne = sessions.length <= 1;
  if (!wasEnded) {
    const isAboutOne = !isOne && code === 'rehearsal_failed';
    throw new LidhopError(code, message, isAboutOne ? `${hint} To move only one session, add --session ID.` : hint);
  }
  const commands = await Promise.all(
    sessions.map(async ({ agent, place }) => commandToReopen(agent, place, await storedLaunch(engine, agent, place))),
  );
  throw new LidhopError(
    code,
    `${message} The agent${isOne ? '' : 's'} here had been ended already.`,
    isOne
      ? `${hint} The session is still here, whole: ${commands.join()}`
      : `${hint} The sessions are still here, whole:\n${commands.join('\n')}`,
  );
}

export interface HandoffReporter extends ProgressReporter {
  /** For an agent that hands itself off: the standby is ready, and the agent is ended once this resolves. */
  beforeEnding?: (id: string, warnings: string[]) => Promise<void>;
  /** Asks the user about rules that have turned out not to work in the sandbox, and throws unless they agree. */
  confirmRules?: (rules: SetupGap[]) => Promise<void>;
  /** Says that the handoff goes on otherwise than its preview showed. */
  warn?: (warning: string) => void;
}

/** Returns what the standby lacks beyond the preview. Fails if that includes a rule, unless the user agrees. */
async function settleFindings(
  engine: Engine,
  plan: HandoffPlan,
  standby: WardenState,
  { confirmRules, signal }: HandoffReporter,
): Promise<string[]> {
  const found = await noteFindings(engine, plan, standby);
  const { droppedRules } = agreementOf(plan.setupScope) ?? plan.shown;
  const rules = rulesBeyond(found, droppedRules);
  if (!confirmRules) requireAgreedRules(found, droppedRules, 'rule_broken');
  else if (rules.length > 0) {
    await confirmRules(rules);
    // This fails if the standby has stopped while the user was away.
    await rehearseIn(engine.hosts.to(plan.host), standby.spec.id, noop, signal);
  }
  return describeFindings(standby, plan.contents.sessions, plan.preview);
}

/** Only the user's own handoff grants its terms to later handoffs by an agent. A yes to dropping a rule was for this one. */
async function grantToAgents({ home }: Engine, { contents, host, terms, shown }: HandoffPlan): Promise<void> {
  const earlier = (await readGrant(home, contents.repo.root))?.agreement;
  const agreement = { ...shown, droppedRules: earlier?.droppedRules ?? [] };
  await saveGrant(home, contents.repo.root, { host: host.name, terms, movesAll: true, agreement });
}

/** A handoff is a standby plus "go". Until the standby is ready, the local agents work on and it can be cancelled. */
export function handOff(engine: Engine, plan: HandoffPlan, reporter: HandoffReporter): Promise<SandboxView> {
  const { contents, capture, host, keys, variables } = plan;
  return withRepoLock(engine.home, contents.repo.root, async () => {
    const { record, spec, isNew, ...first } = await recordSandbox(engine, plan, { phase: 'preparing' });
    const { id } = spec;
    const call = engine.hosts.to(host);

    let wasEnded = false;
    let surprises: string[] = [];
    let copying: Promise<void> | undefined;
    try {
      markStepReached('handoff', 'recorded');
      for (const warning of await buildDevcontainer(engine, plan, reporter))
        (reporter.warn ?? reporter.progress)(warning);
      reporter.progress(`${isNew ? 'Creating' : 'Reusing'} the sandbox ${id} on ${host.name}`);
      // The store's own copy takes a while, and only "go" has to wait for it.
      copying = repairingStore(engine.home, contents.repo, () =>
        ownCheckpoint({ ...capture.store, isBackground: true }, capture.checkpoint, first.cut),
      );
      copying.catch(noop);
      if (isNew) await call('create', { spec });
      markStepReached('handoff', 'created');
      const { state: standby } = await fillStandby(
        engine,
        { call, spec, ...keys, model: plan.model, variables, meter: NEW_METER },
        { ...first, store: capture.store, checkpoint: capture.checkpoint },
        reporter,
      );
      await copying;
      markStepReached('handoff', 'filled');
      surprises = [...((await plan.laterWarnings) ?? []), ...(await settleFindings(engine, plan, standby, reporter))];
      reporter.signal?.throwIfAborted();
      await (reporter.beforeEnding ? reporter.beforeEnding(id, surprises) : grantToAgents(engine, plan));
      const live = plan.preview.sessions.filter(({ activity }) => activity !== null);
      if (live.length > 0) reporter.progress(`Ending the local agent${live.length > 1 ? 's' : ''}`);
      wasEnded = live.length > 0;
      const final = await endLocalAgents(engine, plan, id, reporter.warn ?? reporter.progress);
      markStepReached('handoff', 'local agent ended');
      await go(engine, final, record, standby, reporter);
    } catch (error) {
      await copying?.catch(noop);
      await afterFailure(engine, plan, id, error, wasEnded);
    }
    const cached = await readCachedState(engine.home, id);
    if (!cached) throw new LidhopError('internal', `The handoff to ${id} was not recorded.`, 'Run `lidhop ls`.');
    const view = await viewFor(engine, { ...record, phase: 'away' }, cached);
    return { ...view, rehearsalWarnings: [...view.rehearsalWarnings, ...surprises] };
  });
}
