import type { SandboxView, SessionView } from '../../shared/views';
import { repoRootOf } from '../git/queries';
import { ignore } from '../system/async';
import { realPathOrSame } from '../system/files';
import type { Engine } from './engine';
import { listKeys } from './keys';
import { reach } from './sandboxes/find';
import { knownSandboxes, refreshAll } from './sandboxes/list';
import { pullQuietly } from './sandboxes/watch';
import { liveSessions } from './sessions';
import { readHosts } from './store/hosts';
import { allRecords, readSeen } from './store/records';

const HOST_PATIENCE_MS = 10_000;

/** What a front that stays open shows, looked up again and again. */
export class Overview {
  private failures: ReadonlyMap<string, string> = new Map();
  /** So that looking at sessions that haven't changed starts no git process. */
  private readonly roots = new Map<string, string>();

  constructor(private readonly engine: Engine) {}

  /** Asks the hosts, and pulls each sandbox's latest checkpoint. */
  async askHosts(): Promise<void> {
    const { engine } = this;
    this.failures = await refreshAll(engine, HOST_PATIENCE_MS);
    for (const record of (await allRecords(engine.home)).filter(
      ({ phase, host }) => phase === 'away' && !this.failures.has(host),
    )) {
      const seen = await readSeen(engine.home, record.id);
      if (seen) await pullQuietly(engine, await reach(engine, record), seen.state);
    }
  }

  sandboxes(): Promise<SandboxView[]> {
    return knownSandboxes(this.engine, this.failures);
  }

  /** The live sessions that are in a repo. */
  async sessions(): Promise<SessionView[]> {
    const sessions: SessionView[] = [];
    for (const session of await liveSessions()) {
      const cwd = await realPathOrSame(session.cwd);
      const repo = this.roots.get(cwd) ?? (await repoRootOf(cwd).catch(ignore));
      if (!repo) continue;
      this.roots.set(cwd, repo);
      sessions.push({ ...session, cwd, repo });
    }
    return sessions;
  }

  async missingSetup(): Promise<string[]> {
    const [hosts, keys] = await Promise.all([readHosts(this.engine.home), listKeys(this.engine.home)]);
    const hostStep = hosts.hosts.length > 0 ? 'lidhop host default NAME' : 'lidhop host add box user@server';
    return [...(hosts.default === null ? [hostStep] : []), ...(keys.length === 0 ? ['lidhop key set claude'] : [])];
  }
}
