import { SECOND } from '../../shared/text/quantities';
import type { SessionView } from '../../shared/view/handoff-views';
import { AGENT_DEFINITIONS } from '../agents/registry';
import { commonGitDir, repoRootOf } from '../checkpoint/git/queries';
import type { Clock } from '../system/clock';
import { logIgnored } from '../system/debug-log';
import { realPathOrSame } from '../system/files';
import { type FileWatchers, type PathWatcher, systemFileWatchers } from './file-watchers';
import { liveSessions, placeOf } from './sessions';

export interface RepoSession extends SessionView {
  /** The git folder that all the worktrees of the session's repo share. A consent covers them all. */
  commonDir: string;
}

type RepoLocation = Pick<RepoSession, 'repo' | 'commonDir'>;

/** An agent's files change a moment before or after its status does, so polling is fast for this long after a change. */
const FAST_POLL_FOR_MS = 2 * SECOND;
const FAST_POLL_MS = 400;
/** Polling never stops, because an agent that is killed changes nothing on disk. */
const SLOW_POLL_MS = 5 * SECOND;

/** Null outside any repo. */
async function findLocation(cwd: string): Promise<RepoLocation | null> {
  const repo = await repoRootOf(cwd);
  return repo === undefined ? null : { repo, commonDir: await commonGitDir(repo) };
}

/** Lists and watches the live sessions that are in repos. Listing sessions that it already knows starts no process. */
export class SessionWatch {
  /** Both caches are keyed by a session's id and working folder. */
  private locations = new Map<string, RepoLocation | null>();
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

  async list(): Promise<RepoSession[]> {
    const sessions: RepoSession[] = [];
    const locations = new Map<string, RepoLocation | null>();
    const watched = Object.values(AGENT_DEFINITIONS).flatMap((agent) => [agent.home(), agent.recordsFolder()]);
    for (const live of await liveSessions()) {
      const key = `${live.id} ${live.cwd}`;
      const cwd = await realPathOrSame(live.cwd);
      const location = this.locations.has(key)
        ? this.locations.get(key)
        : await findLocation(cwd).catch(logIgnored(`find the repo of ${cwd}`));
      // A failure of git is not cached, or it would leave the session unprotected for as long as that is open.
      if (location !== undefined) locations.set(key, location);
      if (!location) continue;
      const session = { ...live, cwd, ...location };
      sessions.push(session);
      const files =
        this.conversationFiles.get(key) ?? (await AGENT_DEFINITIONS[live.agent].conversationFiles(placeOf(session)));
      watched.push(...files);
      // A session has no files until its first prompt.
      if (files.length > 0) this.conversationFiles.set(key, files);
    }
    this.locations = locations;
    for (const key of this.conversationFiles.keys()) if (!locations.has(key)) this.conversationFiles.delete(key);
    this.watcher.watchOnly(watched);
    return sessions;
  }

  close(): void {
    this.watcher.watchOnly([]);
  }
}
