import { join } from 'node:path';
import type { AppState } from '../../shared/protocol/app-api';
import { LOCAL_AGENTS } from '../agents/local';
import { repoRootOf } from '../checkpoint/git/queries';
import { guardFacts } from '../guard/auto';
import type { GuardStatus } from '../guard/service';
import { SessionWatch } from '../guard/session-watch';
import { readConsents } from '../store/consents';
import { historyChangedAt, historyFolder } from '../store/history';
import { listKeys } from '../store/keys';
import { allRecords } from '../store/records';
import { readSettings } from '../store/settings';
import { ignore, mapLimited } from '../system/async';
import { PathWatch } from '../system/folder-watch';
import type { Engine } from './engine';
import { HostPoll } from './sandboxes/host-poll';
import { knownSandboxes } from './sandboxes/list';
import { listHosts } from './setup/hosts';

type Facts = Pick<
  AppState,
  'sessions' | 'protections' | 'guard' | 'sandboxes' | 'hosts' | 'keys' | 'autoRepos' | 'historyChangedAt' | 'defaults'
>;

/** What a front that stays open shows, looked up again and again. `onChange` says when a look is worth taking. */
export class Overview {
  readonly hosts: HostPoll;
  private readonly sessions: SessionWatch;
  private readonly store: PathWatch;

  constructor(
    private readonly engine: Engine,
    onChange: () => void,
  ) {
    this.hosts = new HostPoll(engine);
    this.sessions = new SessionWatch(onChange);
    this.store = new PathWatch(onChange);
  }

  get restMs(): number {
    return this.sessions.restMs;
  }

  /** Reads only this computer's own files. `guarded` is what the guard says, if one runs. */
  async read(guarded: GuardStatus | undefined): Promise<Facts> {
    const { engine } = this;
    const [sessions, sandboxes, hosts, keys, consents, settings] = await Promise.all([
      this.sessions.look(),
      knownSandboxes(engine, this.hosts.failures),
      listHosts(engine),
      listKeys(engine.home),
      readConsents(engine.home),
      readSettings(engine.home),
    ]);
    const folder = join(engine.home, 'sandboxes');
    this.store.keep([
      engine.home,
      historyFolder(engine.home),
      folder,
      ...(await allRecords(engine.home)).map(({ id }) => join(folder, id)),
    ]);
    return {
      sessions,
      ...guardFacts(guarded, sessions, consents),
      sandboxes,
      hosts,
      keys,
      autoRepos: consents.map(({ repo, host, terms, takeover, autoReturn }) => ({
        repo,
        host,
        terms,
        takeover,
        autoReturn,
      })),
      historyChangedAt: await historyChangedAt(engine.home),
      defaults: { ...settings.terms, dailyBudget: settings.dailyBudget, leaseMs: settings.leaseMs },
    };
  }

  close(): void {
    this.sessions.close();
    this.store.keep([]);
  }
}

/** The repos that either agent was last used in. */
export async function recentRepos(): Promise<string[]> {
  const folders = (await Promise.all(Object.values(LOCAL_AGENTS).map((agent) => agent.recentFolders()))).flat();
  const roots = await mapLimited([...new Set(folders)], (folder) => repoRootOf(folder).catch(ignore), 4);
  return [...new Set(roots)].filter((root) => root !== undefined);
}
