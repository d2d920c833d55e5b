import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { relativeInside } from '../../system/files';
import { lastRowsOf, rowsOf, textAt } from '../../system/json-rows';
import { endProcess } from '../../system/processes';
import { outputOf } from '../../system/run';
import { AGENT_HOME_PREFIX, type LaptopAgent, type LocalSession, RECENT_SESSIONS } from '../definition';
import { sideFilesUnder } from '../side-folders';
import { transcriptOf } from '../transcript';
import { firstPromptOf } from '../transcript-import';
import { hasBackgroundWork } from './background-work';
import { titlesAmong } from './closing-rows';
import { claudeFacts } from './facts';
import { claudeFenceGap, setClaudeFence, upgradeClaudeFence } from './fence';
import { claudeFormat, LONGEST_FOLDER_NAME, memoryRoots, projectFolderName, transcripts } from './format';
import { claudeImportRules } from './import';
import { type LiveClaude, liveClaudes } from './live';
import { claudeMcpCaller, setClaudeMcpServer } from './mcp';
import { recordedQuestion } from './open-question';
import { readClaudeSetup } from './setup';
import { boundWorktree } from './worktree';

const USER_FILES = ['CLAUDE.md', 'rules', 'skills', 'agents', 'commands', 'output-styles'];
const GRACE_MS = 10_000;

const home = (): string => resolve(process.env.CLAUDE_CONFIG_DIR || join(homedir(), '.claude'));

/** Two folders can share a project name, so the transcript itself has to say which one it was started in. */
async function startedIn(transcript: string, project: string, root: string): Promise<string | undefined> {
  let hasMessages = false;
  for await (const row of rowsOf(transcript, ['"cwd"'])) {
    const cwd = textAt(row, 'cwd');
    if (cwd && projectFolderName(cwd) === project) return cwd;
    hasMessages ||= cwd !== undefined;
  }
  // No row names this folder if the session was brought here from another path.
  return hasMessages && project === projectFolderName(root) ? root : undefined;
}

async function recentFolders(): Promise<string[]> {
  const latest = (await transcripts(home())).slice(0, RECENT_SESSIONS);
  return (await Promise.all(latest.map(({ path, project }) => startedIn(path, project, '')))).filter(
    (cwd) => cwd !== undefined,
  );
}

async function* storedSessions(root: string): AsyncGenerator<LocalSession> {
  // A session that entered a worktree under .claude/worktrees in a sandbox is still filed under the main checkout.
  const checkout = root.replace(/[/\\]\.claude[/\\]worktrees[/\\].*/, '');
  const prefix = projectFolderName(checkout).slice(0, LONGEST_FOLDER_NAME);
  for (const { project, id, path, updatedAt } of await transcripts(home(), prefix)) {
    const cwd = (await boundWorktree(path))?.path ?? (await startedIn(path, project, root));
    if (cwd && relativeInside(root, cwd) !== null) yield { agent: 'claude', id, cwd, activity: null, updatedAt };
  }
}

async function describeLive(live: LiveClaude): Promise<LocalSession> {
  const { agent, id, cwd, activity, updatedAt } = live;
  const hasWork = activity === 'idle' && live.mayHaveCommands && (await hasBackgroundWork(live.process.pid, updatedAt));
  return { agent, id, cwd, activity: hasWork ? 'working' : activity, updatedAt };
}

async function endClaude({ id, isBackground, process }: LiveClaude): Promise<void> {
  if (isBackground) await outputOf('claude', ['stop', id.slice(0, 8)]);
  if (!(await endProcess(process, GRACE_MS)))
    throw new LidhopError('local_agent_running', `Claude Code (process ${process.pid}) did not end.`);
}

export const claudeOnLaptop: LaptopAgent = {
  home,
  storedSessions,
  recentFolders,
  readFacts: async (place, earlier) => claudeFacts(place, await transcriptOf(claudeFormat, place), earlier),
  readSetup: readClaudeSetup,
  settingsFiles: (place) => [
    join(place.home, 'settings.json'),
    join(place.cwd, '.claude', 'settings.json'),
    ...[place.repo, place.cwd].map((folder) => join(folder, '.claude', 'settings.local.json')),
  ],
  recordsFolder: () => join(home(), 'sessions'),
  setFence: (commands) => setClaudeFence(home(), commands),
  upgradeFence: (commands) => upgradeClaudeFence(home(), commands),
  fenceGap: claudeFenceGap,
  toolDenial: (message) => ({
    continue: false,
    stopReason: message,
    hookSpecificOutput: { hookEventName: 'PreToolUse', permissionDecision: 'deny', permissionDecisionReason: message },
  }),
  trialArguments: (turn) => [
    ...['-p', '--permission-mode', 'acceptEdits', ...(turn.isCheap ? ['--model', 'haiku'] : [])],
    ...('resumes' in turn ? ['--resume', turn.resumes] : ['--allowedTools', `Bash(${turn.command})`]),
    ...['--', turn.prompt],
  ],
  setMcpServer: setClaudeMcpServer,
  mcpCaller: async (client) => (client === 'claude-code' ? claudeMcpCaller(home()) : undefined),
  liveSessions: async () => Promise.all((await liveClaudes(home())).map(describeLive)),

  async titleOf(place) {
    const transcript = await transcriptOf(claudeFormat, place);
    if (!transcript) return undefined;
    const { custom, generated } = await titlesAmong((marks) => lastRowsOf(transcript, marks));
    return custom ?? generated ?? firstPromptOf(claudeImportRules, transcript);
  },

  userFiles: (place, mainRepo) =>
    sideFilesUnder({
      ...Object.fromEntries(USER_FILES.map((name) => [AGENT_HOME_PREFIX + name, join(place.home, name)])),
      ...memoryRoots(place, mainRepo),
    }),

  async openQuestion(place) {
    const isWaiting = (await liveClaudes(place.home)).some(
      ({ id, activity }) => id === place.id && activity === 'waiting',
    );
    return isWaiting ? recordedQuestion(place) : null;
  },

  checkCanEnd: () => Promise.resolve(),

  async end(place) {
    // Claude Code has no writer lock, so several processes can have one session open.
    await Promise.all((await liveClaudes(place.home)).filter(({ id }) => id === place.id).map(endClaude));
  },

  reopen: () => Promise.resolve(),
};
