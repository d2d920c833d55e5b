import { SECOND } from '../../shared/text/quantities';
import type { SessionView } from '../../shared/view/views';
import { findTranscript } from '../agents/definition';
import { LOCAL_AGENTS } from '../agents/local';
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

/** Undefined outside any repo. */
async function locateRepo(cwd: string): Promise<RepoLocation | undefined> {
  const repo = await repoRootOf(cwd);
  return repo === undefined ? undefined : { repo, commonDir: await commonGitDir(repo) };
}

/** Lists and watches the live sessions that are in repos. Listing sessions that it already knows starts no process. */
export class SessionWatch {
  /** Both caches are keyed by a session's id and working folder. */
  private locations = new Map<string, RepoLocation | undefined>();
  private readonly transcripts = new Map<string, string>();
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
    const locations = new Map<string, RepoLocation | undefined>();
    const watched = Object.values(LOCAL_AGENTS).flatMap((agent) => [agent.home(), agent.recordsFolder()]);
    for (const live of await liveSessions()) {
      const key = `${live.id} ${live.cwd}`;
      const cwd = await realPathOrSame(live.cwd);
      const location = this.locations.has(key)
        ? this.locations.get(key)
        : await locateRepo(cwd).catch(logIgnored(`find the repo of ${cwd}`));
      locations.set(key, location);
      if (!location) continue;
      const session = { ...live, cwd, ...location };
      sessions.push(session);
      const transcript =
        this.transcripts.get(key) ?? (await findTranscript(LOCAL_AGENTS[live.agent], placeOf(session)));
      if (transcript) {
        watched.push(transcript);
        this.transcripts.set(key, transcript);
      }
    }
    this.locations = locations;
    for (const key of this.transcripts.keys()) if (!locations.has(key)) this.transcripts.delete(key);
    this.watcher.watchOnly(watched);
    return sessions;
  }

  close(): void {
    this.watcher.watchOnly([]);
  }
}
