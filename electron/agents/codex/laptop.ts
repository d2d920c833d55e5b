import { stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { SideFile } from '../../../shared/model/side-file';
import { mapLimited } from '../../system/async';
import { realPathOrSame, relativeInside, unlessMissing } from '../../system/files';
import { textAt } from '../../system/json-rows';
import { AGENT_HOME_PREFIX, HOME_PREFIX, type LaptopAgent, type LocalSession, RECENT_SESSIONS } from '../definition';
import type { SessionPlace } from '../session-place';
import { sideFilesUnder } from '../side-folders';
import { transcriptOf } from '../transcript';
import { firstPromptOf } from '../transcript-import';
import { codexFacts } from './facts';
import { codexFenceGap, setCodexFence, upgradeCodexFence } from './fence';
import { allRollouts, ANCESTOR_PREFIX, codexFormat, metaOf } from './format';
import { codexImportRules } from './import';
import { checkCanEndCodex, endCodex, LOCKS, unarchive } from './live';
import { setCodexMcpServer } from './mcp';
import { describeRollout, liveCodexes, openCodexQuestion } from './open-threads';
import { readCodexSetup } from './setup';
import { threadName } from './thread-index';

const USER_FILES = ['AGENTS.md', 'AGENTS.override.md', 'skills', 'prompts', 'rules', 'memories'];

const home = (): string => resolve(process.env.CODEX_HOME || join(homedir(), '.codex'));

async function* storedSessions(root: string): AsyncGenerator<LocalSession> {
  const rollouts = await allRollouts(home());
  const dated = await mapLimited(rollouts, async (rollout) => ({
    rollout,
    at: (await unlessMissing(stat(rollout.path)))?.mtimeMs ?? 0,
  }));
  for (const { rollout } of dated.sort((a, b) => b.at - a.at)) {
    const session = await describeRollout(rollout);
    if (session && relativeInside(root, await realPathOrSame(session.cwd)) !== null) yield session;
  }
}

/** The rollouts that a forked thread builds on. The loop also visits those that it adds. */
async function ancestors({ home, id }: SessionPlace): Promise<SideFile[]> {
  const rollouts = await allRollouts(home);
  const lineage = new Set(rollouts.filter((rollout) => rollout.id === id));
  for (const rollout of lineage) {
    const base = JSON.stringify((await metaOf(rollout))?.history_base ?? '');
    for (const parent of rollouts) if (base.includes(parent.id)) lineage.add(parent);
  }
  return [...lineage].slice(1).map(({ name, path }) => ({ name: ANCESTOR_PREFIX + name, path }));
}

export const codexOnLaptop: LaptopAgent = {
  home,
  storedSessions,
  async recentFolders() {
    const latest = (await allRollouts(home())).sort((a, b) => (a.id < b.id ? 1 : -1)).slice(0, RECENT_SESSIONS);
    return (await mapLimited(latest, metaOf)).flatMap((meta) => textAt(meta, 'cwd') ?? []);
  },
  readFacts: async (place) => codexFacts(place, await transcriptOf(codexFormat, place)),
  readSetup: readCodexSetup,
  titleOf: async (place) =>
    (await threadName(place)) ?? firstPromptOf(codexImportRules, await transcriptOf(codexFormat, place)),
  settingsFiles: (place) =>
    [place.home, join(place.repo, '.codex'), join(place.cwd, '.codex')].flatMap((folder) =>
      ['config.toml', 'hooks.json', 'rules'].map((name) => join(folder, name)),
    ),
  recordsFolder: () => join(home(), LOCKS),
  setFence: (commands) => setCodexFence(home(), commands),
  upgradeFence: (commands) => upgradeCodexFence(home(), commands),
  fenceGap: codexFenceGap,
  windowsDenial: (step, reason) =>
    step === 'prompt'
      ? { decision: 'block', reason }
      : {
          hookSpecificOutput: {
            hookEventName: 'PreToolUse',
            permissionDecision: 'deny',
            permissionDecisionReason: reason,
          },
        },
  trialArguments: (turn) => [
    ...[
      'exec',
      '-s',
      'workspace-write',
      ...(turn.isCheap ? ['-m', 'gpt-6-luna', '-c', 'model_reasoning_effort="low"'] : []),
    ],
    ...('resumes' in turn ? ['resume', turn.resumes] : []),
    turn.prompt,
  ],
  setMcpServer: (server) => setCodexMcpServer(home(), server),
  mcpCaller: (_client, metadata) => Promise.resolve(textAt(metadata, 'threadId')),
  liveSessions: () => liveCodexes(home()),
  openQuestion: openCodexQuestion,
  checkCanEnd: checkCanEndCodex,
  end: endCodex,
  reopen: unarchive,

  async userFiles(place) {
    const roots = Object.fromEntries(USER_FILES.map((name) => [AGENT_HOME_PREFIX + name, join(place.home, name)]));
    const skills = { [`${HOME_PREFIX}.agents/skills`]: join(homedir(), '.agents', 'skills') };
    return [...(await sideFilesUnder({ ...roots, ...skills })), ...(await ancestors(place))];
  },
};
