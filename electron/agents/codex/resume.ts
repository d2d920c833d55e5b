import { logIgnored } from '../../system/debug-log';
import { at, pick } from '../../system/json-rows';
import { type ProcessInfo, processInfo } from '../../system/processes';
import { parseFlags, withArity } from '../command-line';
import { flagsOfProcess, type FlagSyntax } from '../running-flags';
import type { SessionResume } from '../session-import';
import type { SessionPlace } from '../session-place';
import { requireUuid } from '../uuid';
import { approvalPolicyOf, isPlanning, sandboxModeOf } from './permissions';
import { codexTerminal } from './terminal';

/** The flags that say how the agent works. The thread's last permissions stand in for `-s`, `-a` and their like. */
const LASTING = {
  ...withArity('none', '--dangerously-bypass-hook-trust --no-alt-screen --no-daemon --oss --search --strict-config'),
  ...withArity(
    'one',
    `-c --config -m --model -p --profile --add-dir --disable --enable --local-provider --remote
    --remote-auth-token-env`,
  ),
};

/** Only `codex exec` takes these, so they are not in the command that resumes a session. */
const HEADLESS = withArity('none', '--ignore-user-config');

export const CODEX_SYNTAX: FlagSyntax = { arities: { ...LASTING, ...HEADLESS }, paths: ['--add-dir'], texts: [] };

/** Finding a thread's UI searches every process's sockets, so it is done once for each process. */
const knownUis = new Map<string, ProcessInfo>();

async function uiOf(place: SessionPlace): Promise<ProcessInfo | undefined> {
  const known = knownUis.get(place.id);
  if (known && (await processInfo(known.pid))?.started === known.started) return known;
  knownUis.delete(place.id);
  const [ui] = (await codexTerminal.uiProcesses(place).catch(logIgnored('find Codex’s UI, for its flags'))) ?? [];
  if (ui) knownUis.set(place.id, ui);
  return ui;
}

export const codexResume: SessionResume = {
  resumeCommandNamesFolder: true,

  resumeCommand: ({ id, cwd }, permissions, launchArguments = []) => [
    ...['codex', 'resume', '-C', cwd, '-s', sandboxModeOf(permissions), '-a', approvalPolicyOf(permissions)],
    ...parseFlags(launchArguments, LASTING).flatMap(({ words }) => words),
    requireUuid(id),
  ],

  async launchArgumentsOf(place) {
    const ui = await uiOf(place);
    return ui && flagsOfProcess(ui.pid, CODEX_SYNTAX, place.cwd);
  },

  withoutFullAccess: (permissions) => ({
    ...pick(permissions, ['provider', 'model', 'approval']),
    sandbox: sandboxModeOf(permissions) === 'read-only' ? 'read-only' : 'workspace-write',
    thread: isPlanning(permissions)
      ? { collaboration_mode: at(permissions, 'thread', 'collaboration_mode') }
      : undefined,
  }),
};
