import { join } from 'node:path';
import { reportOf } from '../../shared/model/errors';
import { SECOND } from '../../shared/text/quantities';
import type { SessionView } from '../../shared/view/handoff-views';
import type { LocalSession } from '../agents/definition';
import { AGENT_DEFINITIONS } from '../agents/registry';
import { locateRepo, noWorkingTreeError } from '../checkpoint/git/locate';
import { isPlainFolder, locateFolder } from '../checkpoint/git/plain-folders';
import { commonGitDir } from '../checkpoint/git/queries';
import type { Clock } from '../system/clock';
import { logIgnored } from '../system/debug-log';
import { realPathOrSame } from '../system/files';
import { type FileWatchers, type PathWatcher, systemFileWatchers } from './file-watchers';
import { liveSessions, placeOf } from './sessions';

export interface RepoSession extends SessionView {
  /** The git folder that all the worktrees of the session's repo share. A consent covers them all. */
  commonDir: string;
}

/** A live session that can't move because of where it is. `reason` and `fix` are sentences for the user. */
export interface UnmovableSession extends LocalSession {
  reason: string;
  fix: string;
}

type Location =
  | ({ kind: 'repo' | 'folder' } & Pick<RepoSession, 'repo' | 'commonDir'>)
  | ({ kind: 'unmovable'; askAgainAt: number } & Pick<UnmovableSession, 'reason' | 'fix'>);

/** An agent's files change a moment before or after its status does, so polling is fast for this long after a change. */
const FAST_POLL_FOR_MS = 2 * SECOND;
const FAST_POLL_MS = 400;
/** Polling never stops, because an agent that is killed changes nothing on disk. */
const SLOW_POLL_MS = 5 * SECOND;
/** How soon it is noticed that the user has repaired a repo. */
const ASK_AGAIN_MS = 15 * SECOND;

function unmovableBecause(error: unknown, askAgainAt: number): Location {
  const { message, hint } = reportOf(error);
  return { kind: 'unmovable', reason: message, fix: hint, askAgainAt };
}

async function findLocation(cwd: string, known: Location | undefined, now: number): Promise<Location> {
  if (known?.kind === 'repo' || (known?.kind === 'unmovable' && now < known.askAgainAt)) return known;
  if (known?.kind === 'folder') {
    // It may have become a repo, or part of a larger folder that is now protected.
    const folder = await locateFolder(cwd).catch(logIgnored(`look at the folder ${cwd}`));
    if (folder?.kind === 'plain') return { kind: 'folder', repo: folder.root, commonDir: join(folder.root, '.git') };
  }
  const location = await locateRepo(cwd);
  if (location.kind === 'working-tree') {
    const repo = location.root;
    return { kind: (await isPlainFolder(repo)) ? 'folder' : 'repo', repo, commonDir: await commonGitDir(repo) };
  }
  // A failure of git may pass at once, and the session is unprotected until it is asked again.
  const mayPass = location.kind === 'failed' || location.kind === 'no-git';
  return unmovableBecause(noWorkingTreeError(cwd, location), mayPass ? now : now + ASK_AGAIN_MS);
}

/** Lists and watches the live sessions. Listing sessions that can move, and that it already knows, starts no process. */
export class SessionWatch {
  /** The sessions that the last `list` left out. */
  unmovable: UnmovableSession[] = [];
  /** Both caches are keyed by a session's id and working folder. */
  private locations = new Map<string, Location>();
  private readonly conversationFiles = new Map<string, string[]>();
  private readonly watcher: PathWatcher;
  private changedAt = 0;

  constructor(
    private readonly clock: Clock,
    onChange: () => void,
    watchers: FileWatchers = systemFileWatchers,
  ) {
    this.watcher = watchers.watchPaths(() => {
      const wasPollingFast = this.pollMs === FAST_POLL_MS;
      this.changedAt = clock.now();
      if (!wasPollingFast) onChange();
    });
  }

  /** How long the caller can wait before it calls `list` again. */
  get pollMs(): number {
    return this.clock.now() - this.changedAt < FAST_POLL_FOR_MS ? FAST_POLL_MS : SLOW_POLL_MS;
  }

  /** The sessions in repos and plain folders. */
  async list(): Promise<RepoSession[]> {
    const sessions: RepoSession[] = [];
    const unmovable: UnmovableSession[] = [];
    const locations = new Map<string, Location>();
    const watched = Object.values(AGENT_DEFINITIONS).flatMap((agent) => [agent.home(), agent.recordsFolder()]);
    for (const live of await liveSessions()) {
      const key = `${live.id} ${live.cwd}`;
      const cwd = await realPathOrSame(live.cwd);
      const now = this.clock.now();
      const location = await findLocation(cwd, this.locations.get(key), now).catch((error: unknown) => {
        logIgnored(`find the repo of ${cwd}`)(error);
        return unmovableBecause(error, now);
      });
      locations.set(key, location);
      if (location.kind === 'unmovable') {
        unmovable.push({ ...live, cwd, reason: location.reason, fix: location.fix });
        continue;
      }
      const session = { ...live, cwd, repo: location.repo, commonDir: location.commonDir };
      sessions.push(session);
      const files =
        this.conversationFiles.get(key) ?? (await AGENT_DEFINITIONS[live.agent].conversationFiles(placeOf(session)));
      watched.push(...files);
      // A session has no files until its first prompt.
      if (files.length > 0) this.conversationFiles.set(key, files);
    }
    this.locations = locations;
    this.unmovable = unmovable;
    for (const key of this.conversationFiles.keys()) if (!locations.has(key)) this.conversationFiles.delete(key);
    this.watcher.watchOnly(watched);
    return sessions;
  }

  close(): void {
    this.watcher.watchOnly([]);
  }
}
