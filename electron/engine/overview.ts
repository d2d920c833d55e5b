import { join } from 'node:path';
import type { AppState } from '../../shared/protocol/app-api';
import { AGENT_DEFINITIONS } from '../agents/registry';
import { repoRootOf } from '../checkpoint/git/queries';
import { readConsents } from '../store/consents';
import { historyChangedAt, historyFolder } from '../store/history';
import { listForgeTokens } from '../store/forge-tokens';
import { listKeys } from '../store/keys';
import { listNotifyTargets } from '../store/notify-targets';
import { readPulled } from '../store/pulled';
import { allRecords } from '../store/records';
import { readSettings } from '../store/settings';
import { mapLimited } from '../system/async';
import { logIgnored } from '../system/debug-log';
import { PathWatch } from '../system/folder-watch';
import type { GuardStatus } from './auto/guard-client';
import { sessionFacts } from './auto/status';
import type { Engine } from './engine';
import { Reports } from './reports';
import { HostPoll } from './sandboxes/host-poll';
import { knownSandboxes } from './sandboxes/list';
import { SessionTitles } from './session-titles';
import { SessionWatch } from './session-watch';
import { listHosts } from './setup/hosts';

type OverviewFacts = Pick<
  AppState,
  | 'sessions'
  | 'protections'
  | 'guard'
  | 'sandboxes'
  | 'reports'
  | 'pulled'
  | 'titles'
  | 'hosts'
  | 'keys'
  | 'forgeTokens'
  | 'notifyTargets'
  | 'autoRepos'
  | 'historyChangedAt'
  | 'defaults'
>;

/** The facts that a long-running front shows. It calls `onChange` when they may have changed, and the front then calls `read`. */
export class Overview {
  readonly hosts: HostPoll;
  readonly reports: Reports;
  private readonly titles: SessionTitles;
  private readonly sessions: SessionWatch;
  private readonly storeWatch: PathWatch;

  constructor(
    private readonly engine: Engine,
    onChange: () => void,
  ) {
    this.hosts = new HostPoll(engine);
    this.reports = new Reports(engine);
    this.titles = new SessionTitles(engine.clock);
    this.sessions = new SessionWatch(engine.clock, onChange);
    this.storeWatch = new PathWatch(onChange);
  }

  /** How long the front can wait before it reads again, if `onChange` isn't called. */
  get pollMs(): number {
    return this.sessions.pollMs;
  }

  /** Reads only this computer's own files. `guardStatus` is undefined if no guard runs. */
  async read(guardStatus: GuardStatus | undefined): Promise<OverviewFacts> {
    const { engine } = this;
    const [sandboxes, hosts, keys, consents, settings] = await Promise.all([
      knownSandboxes(engine, this.hosts.failures),
      listHosts(engine),
      listKeys(engine.home),
      readConsents(engine.home),
      readSettings(engine.home),
    ]);
    const folder = join(engine.home, 'sandboxes');
    this.storeWatch.setPaths([
      engine.home,
      historyFolder(engine.home),
      folder,
      ...(await allRecords(engine.home)).map(({ id }) => join(folder, id)),
    ]);
    const live = await sessionFacts(this.sessions, guardStatus, consents);
    const reports = await this.reports.read(sandboxes);
    const moved = [...sandboxes.filter(({ handedOff }) => handedOff), ...reports.map(({ view }) => view)].flatMap(
      ({ agent, repo, sessionId: id }) =>
        id && !live.sessions.some((open) => open.id === id) ? { agent, repo, cwd: repo, id, isOpen: false } : [],
    );
    return {
      ...live,
      sandboxes,
      reports,
      pulled: Object.fromEntries(
        await mapLimited(sandboxes, async ({ id }) => [id, (await readPulled(engine.home, id))?.checkpoint] as const),
      ),
      titles: await this.titles.of([...live.sessions.map((session) => ({ ...session, isOpen: true })), ...moved]),
      hosts,
      keys,
      forgeTokens: await listForgeTokens(engine.home),
      notifyTargets: await listNotifyTargets(engine.home),
      autoRepos: consents.map(({ repo, host, terms, takeover, autoReturn, agreement }) => ({
        repo,
        host,
        terms,
        takeover,
        autoReturn,
        needsRenewal: agreement === undefined,
      })),
      historyChangedAt: await historyChangedAt(engine.home),
      defaults: { ...settings.terms, dailyBudget: settings.dailyBudget, leaseMs: settings.leaseMs },
    };
  }

  close(): void {
    this.sessions.close();
    this.storeWatch.setPaths([]);
  }
}

/** The repos that the agents were last used in. */
export async function recentRepos(): Promise<string[]> {
  const folders = (await Promise.all(Object.values(AGENT_DEFINITIONS).map((agent) => agent.recentFolders()))).flat();
  const roots = await mapLimited(
    [...new Set(folders)],
    (folder) => repoRootOf(folder).catch(logIgnored(`find the repo of ${folder}`)),
    4,
  );
  return [...new Set(roots)].filter((root) => root !== undefined);
}
