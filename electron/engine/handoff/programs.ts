// Compares the programs that the sessions need with those that a sandbox has.
import type { SetupGap } from '../../../shared/model/agent-setup';
import { type Host, toolsOf } from '../../../shared/model/host';
import { PULL_REQUEST_COMMAND } from '../../../shared/model/push';
import type { ProgramView } from '../../../shared/view/handoff-views';
import { INSTALL_FIX } from '../../../shared/view/setup-text';
import { logIgnored } from '../../system/debug-log';
import type { Engine } from '../engine';
import type { SessionToMove } from './contents';
import { setupsOf } from './read-setups';
import type { RepoSetupCommand } from './repo-terms';

/** Those that the set-up starts come first, so that no rule goes unchecked. */
const MOST_PROGRAMS = 300;

type Session = SessionToMove & { programsRun?: readonly string[] };

export function programNamesOf(sessions: readonly Session[]): string[] {
  const needed = setupsOf(sessions).flatMap(({ programs }) => programs.map(({ program }) => program));
  // Lidhop's own command, which a session ran in an earlier sandbox, is nothing for the user to install.
  const ran = sessions.flatMap(({ programsRun = [] }) => programsRun).filter((name) => name !== PULL_REQUEST_COMMAND);
  return [...new Set([...needed, ...ran])].slice(0, MOST_PROGRAMS);
}

/** What a sandbox on the host would have, as far as that is known before there is one. */
export async function predictPrograms(
  engine: Engine,
  host: Host | undefined,
  sessions: readonly Session[],
  setup: RepoSetupCommand | null,
): Promise<ProgramView[]> {
  const names = programNamesOf(sessions);
  if (names.length === 0) return [];
  const found = await (host &&
    engine.hosts
      .to(host)('findPrograms', { isolation: host.isolation, image: host.image, tools: toolsOf(host), names })
      .catch(logIgnored(`ask ${host.name} for its programs`)));
  const statusOf = (name: string): ProgramView['status'] => {
    if (found?.includes(name)) return 'there';
    if (setup?.installs.includes(name)) return 'installed';
    return found && !setup?.isOwn ? 'missing' : 'unchecked';
  };
  const wasRun = (name: string): boolean => sessions.some(({ programsRun }) => programsRun?.includes(name));
  return names.map((name) => ({ name, wasRun: wasRun(name), status: statusOf(name) }));
}

/** The programs, as a real sandbox has them. */
export const asFound = (programs: readonly ProgramView[], missing: readonly string[] = []): ProgramView[] =>
  programs.map((program) => ({ ...program, status: missing.includes(program.name) ? 'missing' : 'there' }));

export const missingIn = (programs: readonly ProgramView[]): string[] =>
  programs.flatMap(({ name, status }) => (status === 'missing' ? name : []));

/** The parts of the sessions' set-up that can't work without one of the `missing` programs. */
export const gapsWithout = (missing: readonly string[], sessions: readonly SessionToMove[]): SetupGap[] =>
  setupsOf(sessions)
    .flatMap(({ programs }) => programs)
    .filter(({ program }) => missing.includes(program))
    .map(({ program, neededBy: { kind, name }, isRule }) => ({
      kind,
      name,
      reason: `it runs ${program}, which is missing there`,
      fix: INSTALL_FIX,
      isRule,
    }));
