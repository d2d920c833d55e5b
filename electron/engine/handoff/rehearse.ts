import { AGENT_TITLES, type AgentName } from '../../../shared/model/agents';
import { NEW_METER } from '../../../shared/model/cost';
import { hasCode, messageOf } from '../../../shared/model/errors';
import { isOnPlan } from '../../../shared/model/payment';
import { movedSessions } from '../../../shared/model/spec';
import type { WardenState } from '../../../shared/model/warden-state';
import type { Check } from '../../../shared/protocol/calls';
import type { HandoffPreview, SessionView } from '../../../shared/view/handoff-views';
import {
  describeMissingVariables,
  describePrograms,
  distinctItems,
  hasMissingProgram,
  INSTALL_FIX,
  nameOfItem,
  titleOfItem,
} from '../../../shared/view/setup-text';
import { findRepo } from '../../checkpoint/git/queries';
import { addSpending } from '../../store/ledger';
import { allRecords, forgetRecord } from '../../store/records';
import { logIgnored } from '../../system/debug-log';
import { buildDevcontainer } from '../devcontainer/build';
import type { Engine } from '../engine';
import { execIn } from '../sandboxes/access';
import { findSession } from '../sessions';
import { noteFindings } from './findings';
import { isWorthCaching, shallowBoundaryFor } from './history';
import { defaultAuth, payableAgents } from './payment';
import type { HandoffPlan, HandoffRequest } from './plan';
import { asFound } from './programs';
import { setupsOf } from './read-setups';
import { newSandboxId } from './sandbox-names';
import type { ProgressReporter } from './send-pack';
import { fillStandby } from './standby';

export interface RehearsalReport {
  ok: boolean;
  host: string;
  agent: AgentName;
  sessionId: string | null;
  checks: Check[];
  /** What the agent would be told did not come along. */
  missing: string[];
  /** The parts of the agents' set-up that stay behind or did not work, and the programs as the sandbox had them. */
  gaps: HandoffPreview['gaps'];
  programs: HandoffPreview['programs'];
  missingVariables: HandoffPreview['missingVariables'];
  staysBehind: HandoffPreview['staysBehind'];
  warnings: string[];
}

export interface UserCommand {
  words: string[];
  write: (stream: number, bytes: Buffer) => Promise<void>;
}

/** The request for the repo's session, or for a new one where it has none. Nothing is ended or moved for it. */
export async function standingRequest(engine: Engine, request: HandoffRequest): Promise<HandoffRequest> {
  const { root } = await findRepo(request.cwd);
  const session = await findSession(root, request, ([first]) => Promise.resolve(first as SessionView)).catch(
    (error: unknown) => {
      if (request.session !== undefined || !hasCode(error, 'no_session')) throw error;
    },
  );
  const auth = request.terms.auth ?? request.defaults?.auth ?? (await defaultAuth(engine.home, request.host));
  const agent = session?.agent ?? request.agent ?? (await payableAgents(engine.home, auth))[0];
  return { ...request, agent, session: session?.id, isNew: !session, isStanding: true };
}

function checksOf({ spec, setup, rehearsal }: WardenState, unprovenBecause: string | null): Check[] {
  const setupEnding = setup?.output.split('\n').slice(-6).join('\n') ?? '';
  const checks: (Check | null)[] = [
    unprovenBecause === null
      ? { name: isOnPlan(spec) ? 'login' : 'key', status: 'ok', detail: 'it made a real call' }
      : { name: 'key', status: 'warn', detail: `it is unchecked. ${unprovenBecause}` },
    setup && {
      name: 'set-up',
      status: setup.ok ? 'ok' : 'warn',
      detail: setup.ok ? 'it ran' : `it failed:\n${setupEnding}`,
    },
    ...Array.from(new Set(movedSessions(spec).map(({ agent }) => agent)), (agent): Check => ({
      name: 'agent',
      status: 'ok',
      detail: `${AGENT_TITLES[agent]} started, and reached the model proxy`,
    })),
    ...(rehearsal?.warnings ?? []).map((detail): Check => ({ name: 'settings', status: 'warn', detail })),
  ];
  return checks.filter((check) => check !== null);
}

function comparisonChecks({ gaps, programs, missingVariables, sessions }: HandoffPreview): Check[] {
  const detail = describePrograms(programs, sessions.length);
  const outcome = hasMissingProgram(programs)
    ? ({ status: 'warn', fix: INSTALL_FIX } as const)
    : ({ status: 'ok' } as const);
  return [
    ...(detail === null ? [] : [{ name: 'programs', detail, ...outcome }]),
    ...gaps.map((gap): Check => ({
      name: gap.isRule ? 'rule' : 'settings',
      status: 'warn',
      detail: `${titleOfItem(gap)} doesn’t work: ${gap.reason}.`,
      fix: gap.fix,
    })),
    ...describeMissingVariables(missingVariables).map((text): Check => ({
      name: 'variables',
      status: 'warn',
      detail: text,
    })),
  ];
}

/**
 * Tries a handoff in a sandbox of its own, and removes that again. The sandbox gets no record here, so the repo's
 * standby stays armed meanwhile.
 */
export async function rehearseHandoff(
  engine: Engine,
  plan: HandoffPlan,
  command: UserCommand | undefined,
  reporter: ProgressReporter,
): Promise<RehearsalReport> {
  const { host, keys, model, variables, capture, preview } = plan;
  const call = engine.hosts.to(host);
  const [{ sandboxes, unreadable }, records] = await Promise.all([call('list', {}), allRecords(engine.home)]);
  const id = newSandboxId(
    new Set([...sandboxes.map(({ spec }) => spec.id), ...unreadable, ...records.map((record) => record.id)]),
  );
  const spec = { ...plan.spec, id, isRehearsal: true };
  // The user's command may read the history.
  const cut = command ? {} : shallowBoundaryFor(capture.checkpoint, plan.historyBytes, false);
  const warnings = [...preview.warnings, ...(await buildDevcontainer(engine, plan, reporter))];
  reporter.progress(`Creating the sandbox ${id} on ${host.name}`);
  await call('create', { spec });
  try {
    const standby = { call, spec, ...keys, model, variables, meter: NEW_METER };
    const first = { ...capture, cut, isWorthCaching: isWorthCaching(plan.historyBytes) };
    const { state, proof } = await fillStandby(engine, standby, first, reporter);
    const found = await noteFindings(engine, plan, state);
    const gaps = distinctItems([...setupsOf(plan.contents.sessions).flatMap((setup) => setup.gaps), ...found]);
    const compared = {
      gaps,
      programs: asFound(preview.programs, state.missingPrograms),
      missingVariables: preview.missingVariables,
    };
    const checks = [
      ...checksOf(state, proof.unprovenBecause),
      ...comparisonChecks({ ...preview, ...compared, gaps: found }),
    ];
    if (command) {
      reporter.progress('Running your command');
      const exitCode = await execIn({ call, record: { id } }, command.words, [], command.write, reporter.signal);
      checks.push({
        name: 'command',
        status: exitCode === 0 ? 'ok' : 'fail',
        detail: `it exited with code ${exitCode}`,
      });
    }
    const { agent, sessionId } = spec;
    const lackedPrograms = (state.missingPrograms ?? []).map((name) => nameOfItem({ kind: 'tool', name }));
    const missing = [...found.map(nameOfItem), ...lackedPrograms, ...spec.missing];
    const ok = checks.every(({ status }) => status !== 'fail');
    return {
      ok,
      host: host.name,
      agent,
      sessionId,
      checks,
      missing,
      ...compared,
      staysBehind: preview.staysBehind,
      warnings,
    };
  } finally {
    await call('status', { id })
      .then((last) => addSpending(engine.home, host.name, last))
      .catch(logIgnored('add a rehearsal’s cost to the ledger'));
    await call('remove', { id, onlyIfUnused: true }).catch((error: unknown) =>
      warnings.push(
        `${id} could not be removed: ${messageOf(error)} It stops by itself, and \`lidhop ls\` then removes it.`,
      ),
    );
    await forgetRecord(engine.home, id);
  }
}
