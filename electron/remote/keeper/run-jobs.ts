import { join } from 'node:path';
import type { AgentCommand } from '../../agents/sandbox-agent';
import { removeFolder } from '../../system/remove-folder';
import { logIgnored } from '../../system/debug-log';
import { installationOf, type Keeper, workEnvironment } from './keeper';
import { placeOf, sessionAt } from './sessions';
import { type JobOptions, runInTmux, type TmuxJob } from './tmux';

/** The processes of the agent's program that one run starts. */
export class RunJobs {
  readonly running = new Set<TmuxJob>();
  private count = 0;

  constructor(
    private readonly keeper: Keeper,
    private readonly position: number,
    private readonly folder: string,
  ) {}

  /** Without `onLine`, the job has a terminal. */
  async start({ args, env }: AgentCommand, onLine?: JobOptions['onLine']): Promise<TmuxJob> {
    const { keeper } = this;
    const session = sessionAt(keeper, this.position);
    const job = await runInTmux({
      // The last job's tmux server may not have gone yet.
      folder: join(this.folder, `job-${++this.count}`),
      cwd: placeOf(keeper, session).cwd,
      command: [installationOf(keeper, session.agent).program, ...args],
      env: { ...workEnvironment(keeper), ...env },
      onLine,
    });
    this.running.add(job);
    void job.exitCode.then(() => this.running.delete(job));
    return job;
  }

  async removeFiles(): Promise<void> {
    await removeFolder(this.folder).catch(logIgnored('remove a run’s files'));
  }
}
