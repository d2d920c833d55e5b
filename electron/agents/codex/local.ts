import { mkdir, rename, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import type { SideFile } from '../../../shared/model/side-file';
import { ENCRYPTED_FIELD, readableRollout } from '../../models/openai/encrypted-items';
import { ignore, mapLimited } from '../../system/async';
import { realPathOrSame, relativeInside, unlessMissing } from '../../system/files';
import { at, textAt } from '../../system/json-rows';
import { outputOf } from '../../system/run';
import {
  AGENT_HOME_PREFIX,
  type FoundSession,
  HOME_PREFIX,
  type LocalAgent,
  RECENT_SESSIONS,
  type SessionPlace,
} from '../definition';
import { sideFilesUnder } from '../side-folders';
import { withDaemon } from './daemon';
import { codexFacts } from './facts';
import { codexFenceGap, setCodexFence } from './fence';
import {
  allRollouts,
  ANCESTOR_PREFIX,
  ARCHIVE,
  codexFormat,
  datedPath,
  findRollout,
  isSubagent,
  metaOf,
  threadIdOf,
} from './format';
import { checkCanEndCodex, describeRollout, endCodex, liveCodexes, LOCKS } from './live';
import { setCodexMcpServer } from './mcp';
import { approvalPolicyOf, homeSettings, sandboxModeOf } from './permissions';

const USER_FILES = ['AGENTS.md', 'AGENTS.override.md', 'skills', 'prompts', 'rules', 'memories'];

const home = (): string => resolve(process.env.CODEX_HOME || join(homedir(), '.codex'));

async function* storedSessions(root: string): AsyncGenerator<FoundSession> {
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

async function ancestors({ home, id }: SessionPlace): Promise<SideFile[]> {
  const rollouts = await allRollouts(home);
  const line = new Set(rollouts.filter((rollout) => rollout.id === id));
  for (const rollout of line) {
    const base = JSON.stringify((await metaOf(rollout))?.history_base ?? '');
    for (const parent of rollouts) if (base.includes(parent.id)) line.add(parent);
  }
  return [...line].slice(1).map(({ name, path }) => ({ name: ANCESTOR_PREFIX + name, path }));
}

/** Codex's index has to hear of it, so the file is moved by hand only when Codex can't be asked. */
async function unarchive({ home, id }: SessionPlace): Promise<void> {
  const archived = async (): ReturnType<typeof findRollout> => {
    const rollout = await findRollout(home, id);
    return rollout && relativeInside(join(home, ARCHIVE), rollout.path) !== null ? rollout : undefined;
  };
  if (await archived()) await withDaemon(home, (call) => call('thread/unarchive', { threadId: id })).catch(ignore);
  if (await archived()) await outputOf('codex', ['unarchive', id]);
  const left = await archived();
  const target = left && datedPath(home, left.name);
  if (!left || !target) return;
  await mkdir(dirname(target), { recursive: true });
  await rename(left.path, target);
}

export const localCodex: LocalAgent = {
  ...codexFormat,
  home,
  storedSessions,
  async recentFolders() {
    const latest = (await allRollouts(home())).sort((a, b) => (a.id < b.id ? 1 : -1)).slice(0, RECENT_SESSIONS);
    return (await mapLimited(latest, metaOf)).flatMap((meta) => textAt(meta, 'cwd') ?? []);
  },
  facts: codexFacts,
  recordsFolder: () => join(home(), LOCKS),
  setFence: (commands) => setCodexFence(home(), commands),
  fenceGap: codexFenceGap,
  setMcpServer: (server) => setCodexMcpServer(home(), server),
  liveSessions: () => liveCodexes(home()),
  checkCanEnd: checkCanEndCodex,
  end: endCodex,
  reopen: unarchive,
  accountBound: { mark: `"${ENCRYPTED_FIELD}":"`, removeFrom: readableRollout },

  async userFiles(place) {
    const roots = Object.fromEntries(USER_FILES.map((name) => [AGENT_HOME_PREFIX + name, join(place.home, name)]));
    const skills = { [`${HOME_PREFIX}.agents/skills`]: join(homedir(), '.agents', 'skills') };
    return [...(await sideFilesUnder({ ...roots, ...skills })), ...(await ancestors(place))];
  },

  isConversation: (row) => row.type === 'response_item' || textAt(row, 'payload', 'type') === 'task_started',

  async acceptsNewFile({ home, id }, name, firstRow) {
    const [thread, meta] = [threadIdOf(name), firstRow?.payload];
    if (!thread || at(meta, 'id') !== thread || (await findRollout(home, thread))) return false;
    return thread === id || (isSubagent(meta) && at(meta, 'session_id') === id);
  },

  restoreSettingsRow: ({ id, cwd }, permissions, lastRow) => ({
    timestamp: new Date().toISOString(),
    ...(typeof lastRow?.ordinal === 'number' ? { ordinal: lastRow.ordinal + 1 } : {}),
    type: 'event_msg',
    payload: { type: 'thread_settings_applied', thread_id: id, thread_settings: homeSettings(permissions, cwd) },
  }),

  resumeCommand: ({ id, cwd }, permissions) => [
    'codex',
    'resume',
    '-C',
    cwd,
    '-s',
    sandboxModeOf(permissions),
    '-a',
    approvalPolicyOf(permissions),
    id,
  ],
};
