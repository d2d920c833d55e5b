import { SECOND } from '../../shared/text/quantities';
import type { SessionView } from '../../shared/view/views';
import { findTranscript } from '../agents/definition';
import { LOCAL_AGENTS } from '../agents/local';
import { commonGitDir, repoRootOf } from '../checkpoint/git/queries';
import { liveSessions, placeOf } from '../engine/sessions';
import { ignore } from '../system/async';
import { realPathOrSame } from '../system/files';
import { PathWatch } from '../system/folder-watch';

export interface RepoSession extends SessionView {
  /** The git folder that its worktree shares with its siblings. */
  family: string;
}

/** Undefined outside any repo. */
type Place = Pick<RepoSession, 'repo' | 'family'> | undefined;

/** What an agent does shows in its records a moment before or after its status does. */
const BRISK_FOR_MS = 2 * SECOND;
const BRISK_MS = 400;
/** Nothing on disk tells of an agent that was killed. */
const SLOW_MS = 5 * SECOND;

/** The live sessions that are in repos. Looking at ones that haven't changed starts no process. */
export class SessionWatch {
  private places = new Map<string, Place>();
  private readonly transcripts = new Map<string, string>();
  private readonly watch: PathWatch;
  private changedAt = 0;

  constructor(onChange: () => void) {
    this.watch = new PathWatch(() => {
      const wasBrisk = this.restMs === BRISK_MS;
      this.changedAt = Date.now();
      if (!wasBrisk) onChange();
    });
  }

  /** How long the next look can wait. */
  get restMs(): number {
    return Date.now() - this.changedAt < BRISK_FOR_MS ? BRISK_MS : SLOW_MS;
  }

  async look(): Promise<RepoSession[]> {
    const sessions: RepoSession[] = [];
    const places = new Map<string, Place>();
    const watched = Object.values(LOCAL_AGENTS).flatMap((agent) => [agent.home(), agent.recordsFolder()]);
    for (const live of await liveSessions()) {
      const key = `${live.id} ${live.cwd}`;
      const cwd = await realPathOrSame(live.cwd);
      const place = this.places.has(key) ? this.places.get(key) : await this.find(cwd).catch(ignore);
      places.set(key, place);
      if (!place) continue;
      const session = { ...live, cwd, ...place };
      sessions.push(session);
      const transcript =
        this.transcripts.get(key) ?? (await findTranscript(LOCAL_AGENTS[live.agent], placeOf(session)));
      if (transcript) watched.push(transcript);
      if (transcript) this.transcripts.set(key, transcript);
    }
    this.places = places;
    for (const key of this.transcripts.keys()) if (!places.has(key)) this.transcripts.delete(key);
    this.watch.keep(watched);
    return sessions;
  }

  private async find(cwd: string): Promise<Place> {
    const repo = await repoRootOf(cwd);
    return repo === undefined ? undefined : { repo, family: await commonGitDir(repo) };
  }

  close(): void {
    this.watch.keep([]);
  }
}
