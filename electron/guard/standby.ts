import { isDeepStrictEqual } from 'node:util';
import type { AgentName } from '../../shared/model/agents';
import { hasCode, LidhopError } from '../../shared/model/errors';
import { keepsKeys } from '../../shared/model/host';
import type { WardenState } from '../../shared/model/warden-state';
import { SECOND } from '../../shared/text/quantities';
import type { Engine, Progress } from '../engine/engine';
import type { FileWatchers } from '../engine/file-watchers';
import type { SessionsToMove } from '../engine/handoff/contents';
import { isWorthCaching } from '../engine/handoff/history';
import type { HandoffPlan } from '../engine/handoff/plan';
import { describeSessions, specOfSessions } from '../engine/handoff/session-spec';
import { rehearseIn } from '../engine/handoff/standby';
import { variablesFor } from '../engine/handoff/variables';
import { likelyModel } from '../engine/setup/key-proof';
import type { HostCaller } from '../hosts';
import { cacheState } from '../store/cached-state';
import type { Consent } from '../store/consents';
import { findHost } from '../store/hosts';
import { keysOfSessions, platformOfKeys } from '../store/keys';
import { addSentFolders } from '../store/sent-folders';
import { blame, isAboutSession, SessionFailure } from './failures';
import type { Lease } from './lease';
import type { StandbySandbox } from './open-standby';
import { requireConversation, requireFence } from './preconditions';
import { RepoWatch } from './repo-watch';
import { checkSetup } from './setup-check';
import { SetupWatch } from './setup-watch';
import { StandbyCalls } from './standby-calls';
import { StandbyKeys } from './standby-keys';
import { idsOf, StandbySessions } from './standby-sessions';
import { StandbySetup } from './standby-setup';
import { StandbySync } from './standby-sync';

/** The user can change an agent's mode in mid-turn, and finding that out means reading its whole transcript. */
const DESCRIBE_EVERY_MS = 15 * SECOND;

interface StandbyParts extends StandbySandbox {
  consent: Consent;
  plan: HandoffPlan;
  lease: Lease;
}

export interface StandbyUpdate {
  sessions: SessionsToMove;
  isWorking: boolean;
  progress: Progress;
  /** The standby was disarmed only to change its sessions, and can be armed again before the rest is done. */
  onReadyAgain(): void;
}

/** A repo's standby, and everything that must be true of it before it is armed. */
export class Standby {
  /** The standby could take over now. */
  isReady = false;
  /** The standby was ready, and is disarmed for a moment while its first session changes or it restarts. */
  isChanging = false;
  private readonly call: HostCaller;
  private readonly keys: StandbyKeys;
  private readonly sessions: StandbySessions;
  private readonly setup: StandbySetup;
  /** The sessions that have passed a rehearsal here, with a key that works. */
  private readonly rehearsed = new Set<string>();
  /** The sessions of the last rehearsal that passed. */
  private lastRehearsedIds = '';
  /** A changed setting is being rehearsed. An armed standby stays armed, but shows as ready only once that has passed. */
  private isRehearsingSetting = false;
  /** When the warden was last sent the sessions' settings. Undefined if they have to be sent before anything else. */
  private describedAt?: number;
  /** As the warden was last sent them. */
  private variables: Record<string, string>;
  /** What the sandbox lacks of the agents' set-up, beyond what the user has seen. */
  private setupWarnings: string[] = [];

  private constructor(
    private readonly engine: Engine,
    private readonly parts: StandbyParts,
    private readonly calls: StandbyCalls,
    readonly sync: StandbySync,
    private readonly setupWatch: SetupWatch,
  ) {
    const { plan, lease } = parts;
    this.call = engine.hosts.to(plan.host);
    this.keys = new StandbyKeys(engine, plan);
    this.sessions = new StandbySessions(plan.contents.sessions, lease, sync, engine.clock);
    this.setup = new StandbySetup(engine, plan, lease, sync);
    this.variables = plan.variables;
  }

  static async open(
    engine: Engine,
    parts: StandbyParts,
    fileWatchers: FileWatchers,
    onChange: () => void,
  ): Promise<Standby> {
    const { plan, consent, held, boundary, record, state } = parts;
    const { clock } = engine;
    const watch = await RepoWatch.start(plan.contents, {
      approvedSecrets: consent.seenSecrets,
      clock,
      fileWatchers,
      onChange,
    });
    const call = engine.hosts.to(plan.host);
    const calls = new StandbyCalls(call, state);
    const target = { call, calls, id: record.id, held, boundary, isWorthCaching: isWorthCaching(plan.historyBytes) };
    const sync = new StandbySync(watch, target, clock, onChange);
    return new Standby(engine, parts, calls, sync, new SetupWatch(engine, plan.setupScope, onChange));
  }

  close(): void {
    this.sync.close();
    this.setupWatch.setPolling(false);
  }

  /** The sessions that the standby has or is being given, beginning with the first. */
  get sessionIds(): readonly string[] {
    return this.sessions.ids;
  }

  /** Whether a takeover now would start these sessions and no others. */
  isFor(ids: readonly string[]): boolean {
    return this.sessions.are(ids);
  }

  hasRehearsed(id: string): boolean {
    return this.rehearsed.has(id);
  }

  /** Whether a takeover is known to work for this session, as far as that is up to the standby. */
  covers(id: string): boolean {
    const isSteady = this.isReady && !this.isChanging && !this.isRehearsingSetting;
    return isSteady && this.rehearsed.has(id) && this.sessions.has(id);
  }

  private get isUp(): boolean {
    return this.parts.lease.state?.state === 'standby';
  }

  /** Problems that would not stop a takeover. */
  warningsFor(agent: AgentName): string[] {
    const { rehearsal } = this.parts.lease.state ?? {};
    const { warnings } = this.setup;
    const unprovenBecause = this.keys.whyUnproven(agent);
    if (unprovenBecause) warnings.push(`The key is unchecked. ${unprovenBecause}`);
    return [...warnings, ...(rehearsal?.warnings ?? []), ...this.setupWarnings];
  }

  /** Whether the standby was opened under this very consent. */
  isUnder(consent: Consent | undefined): boolean {
    return this.parts.consent.at === consent?.at;
  }

  /** The keys are then tried again before the standby is next armed. */
  forgetKeyProofs(): void {
    this.keys.forgetProofs();
  }

  /**
   * Returns false if the standby has stopped and its agent is idle. It is then left stopped. A failure that is one
   * session's own is a `SessionFailure`.
   */
  async bringUpToDate(update: StandbyUpdate): Promise<boolean> {
    const ids = idsOf(update.sessions);
    try {
      return await this.takeSteps(update);
    } catch (error) {
      if (!isAboutSession(error)) throw error;
      const suspect = ids.length === 1 ? ids[0] : ids.find((id) => !this.rehearsed.has(id));
      const culprit = error instanceof SessionFailure ? error.sessionId : suspect;
      if (culprit !== undefined) {
        this.rehearsed.delete(culprit);
        throw new SessionFailure(culprit, error);
      }
      // The sessions are now added again one at a time, which shows whose failure it is.
      this.rehearsed.clear();
      throw new LidhopError('busy', error.message);
    }
  }

  private async takeSteps(update: StandbyUpdate): Promise<boolean> {
    const { sessions, isWorking, progress } = update;
    const { lease } = this.parts;
    const { sync } = this;
    const isArming = isWorking && !lease.isArmed;
    await sync.setWorking(isWorking, isArming);
    this.setupWatch.setPolling(isWorking);
    if (!isWorking && !this.isUp && this.describedAt !== undefined && !this.setupWatch.hasChanged) {
      this.isReady = false;
      return false;
    }
    if (await this.keys.forgetIfChanged()) this.describedAt = undefined;
    let script = await this.setup.script(isArming);
    const hasChanged = this.setupWatch.hasChanged || !this.isFor(idsOf(sessions)) || script !== lease.state?.spec.setup;
    if (isArming || !this.isUp || this.isDescriptionOld || hasChanged) await this.describe(sessions, script);
    if (!sync.sent) progress('the repo is being sent');
    if (sync.isBehind) {
      await sync.send();
      script = await this.setup.script();
      if (script !== lease.state?.spec.setup) await this.describe(sessions, script);
    }
    if (this.isChanging) {
      this.isReady = idsOf(sessions).some((id) => this.rehearsed.has(id));
      this.isChanging = false;
      update.onReadyAgain();
    }
    sync.startSendingHistory();
    if (script !== null && this.setup.isDue(script, isWorking)) {
      this.isReady = false;
      progress('the set-up is running');
      await this.noteState(await this.setup.run(this.parts.record.id, script));
    }
    await this.rehearse(progress);
    if (lease.state)
      this.setupWarnings = await checkSetup(this.engine, this.parts.plan, lease.state, this.sessions.list);
    await this.proveKeys(sessions);
    if (!lease.isArmed) await this.readyHost();
    for (const id of idsOf(sessions)) this.rehearsed.add(id);
    this.isReady = true;
    return true;
  }

  /** The standby is not to be armed until it has been brought up to date again. */
  withdraw(): void {
    this.isReady = false;
    this.isChanging = false;
  }

  /** Stops the sandbox, and with it its cost. Call this only while the lease is released. */
  async stop(): Promise<void> {
    const { record, plan } = this.parts;
    this.withdraw();
    this.setupWatch.setPolling(false);
    await this.sync.setWorking(false, false);
    if (!this.isUp) return;
    await this.noteState(await this.call('dismiss', { id: record.id }));
    // This can't wait: the lid often closes when a turn ends, and a cloud's VM would then be billed for a whole deadline.
    await (await this.engine.hosts.driver(plan.host)).stopIfIdle(record.id);
  }

  /** A warden of an earlier release can't rehearse. The next call starts one of this release, on the same files. */
  async replaceWarden(): Promise<void> {
    await this.stop();
    await this.call('retire', { id: this.parts.record.id });
  }

  private get isDescriptionOld(): boolean {
    if (this.describedAt === undefined) return true;
    return this.sync.isBehind && this.engine.clock.now() - this.describedAt > DESCRIBE_EVERY_MS;
  }

  private async noteState(state: WardenState): Promise<void> {
    this.parts.lease.noteState(await cacheState(this.engine.home, state));
  }

  /** Tries each agent's key from the host, with the model that it asked for in the rehearsal. */
  private async proveKeys(sessions: SessionsToMove): Promise<void> {
    const { plan, lease, record } = this.parts;
    const rehearsal = lease.state?.rehearsal;
    for (const { agent, place } of sessions) {
      const asked = agent === sessions[0].agent ? rehearsal?.model : rehearsal?.otherModels?.[agent];
      const model = asked ?? (agent === plan.spec.agent ? plan.model : likelyModel(agent));
      await this.keys.prove({ id: record.id, agent, model, isGuess: !asked }).catch(blame(place.id));
    }
  }

  /** Sends the warden the sessions, their present settings and their keys. That also starts a stopped standby. */
  private async describe(wanted: SessionsToMove, setup: string | null): Promise<void> {
    const { engine } = this;
    const { plan, lease } = this.parts;
    const sessions = await this.setupWatch.read(wanted);
    const variables = variablesFor(plan.setupScope, sessions);
    for (const session of sessions) {
      const checks = async (): Promise<void> => {
        if (!this.sessionIds.includes(session.place.id)) await requireConversation(session);
        await this.keys.admit(session, sessions);
        await requireFence(engine, session);
      };
      await checks().catch(blame(session.place.id));
    }
    const keys = await keysOfSessions(sessions, (agent) => this.keys.of(agent), await this.keys.forgeToken());
    const ofSessions = specOfSessions(await describeSessions(engine, sessions), plan.missingOfRepo);
    await addSentFolders(engine.home, this.parts.record.id, ofSessions.extraFolders);
    const branch = this.sync.branch ?? plan.spec.branch;
    const keepsKey = keepsKeys(await findHost(engine.home, plan.host.name));
    const mustProveAgain = this.sessions.hasOtherNeeds(sessions);
    const staysReady = this.isReady && !mustProveAgain && this.sessions.canChangeWhileArmed(sessions);
    if (mustProveAgain || (!staysReady && !this.isFor(idsOf(sessions)))) {
      this.isChanging = !mustProveAgain && (this.isChanging || (this.isReady && !lease.isReleased && this.isUp));
      this.isReady = false;
      await this.sessions.disarm();
    }
    // The sandbox restarts to take in another agent, or other variables.
    const hasNewAgent = sessions.some(({ agent }) => !this.sessions.hasAgent(agent));
    if (staysReady && (hasNewAgent || !isDeepStrictEqual(variables, this.variables))) this.isChanging = true;
    const tell = (): Promise<WardenState> =>
      this.calls.standBy({ ...ofSessions, branch, setup, keepsKey, platform: platformOfKeys(keys) }, keys, variables);
    await this.noteState(await this.sessions.change(sessions, staysReady, tell));
    this.variables = variables;
    this.describedAt = engine.clock.now();
  }

  private async rehearse(progress: Progress): Promise<void> {
    const { lease, record } = this.parts;
    const ids = this.sessionIds.join();
    const onStart = (): void => {
      // That a session has come or gone casts no doubt on the others.
      this.isRehearsingSetting = ids === this.lastRehearsedIds;
      progress('the takeover is being rehearsed');
    };
    try {
      lease.noteState(await rehearseIn(this.call, record.id, onStart));
      this.lastRehearsedIds = ids;
    } catch (error) {
      if (hasCode(error, 'protocol'))
        throw new LidhopError('warden_outdated', 'An earlier release started the standby.');
      throw error;
    } finally {
      this.isRehearsingSetting = false;
    }
  }

  /** Where a host limits a sandbox's lifetime, as a cloud does, enough of it must be left for a takeover. */
  private async readyHost(): Promise<void> {
    const { plan, lease, record } = this.parts;
    await (await this.engine.hosts.driver(plan.host)).readyToArm(record.id, lease.terms.leaseMs);
  }
}
