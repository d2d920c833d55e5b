import { join } from 'node:path';
import { LONGEST_EVENT } from '../../../shared/model/warden-state';
import { exists } from '../../system/files';
import { processTree } from '../../system/processes';
import { run } from '../../system/run';
import { type Keeper, workEnvironment } from './keeper';
import { runInTmux, tmuxArguments, type TmuxJob } from './tmux';

const SAVED_LINES = 100;

/** The user's shell in the sandbox. It stays as they left it until they exit it. */
export class Shell {
  job?: TmuxJob;

  constructor(private readonly keeper: Keeper) {}

  async open(): Promise<void> {
    if (this.job) return;
    const { layout } = this.keeper;
    const hasBash = await exists('/bin/bash');
    this.job = await runInTmux({
      folder: join(layout.keeper, 'shell'),
      cwd: layout.repo,
      command: hasBash ? ['/bin/bash', '--norc'] : ['sh'],
      env: { ...workEnvironment(this.keeper), SHELL: hasBash ? '/bin/bash' : '/bin/sh' },
      // A shell that runs a script drops PS1, so it is set as the command starts.
      terminalVariables: { PS1: hasBash ? '\\[\\e[36m\\]\\W\\[\\e[0m\\] $ ' : '$ ' },
    });
    void this.job.exitCode.then(() => {
      this.job = undefined;
    });
  }

  async status(): Promise<{ isBusy: boolean; lastLines: string }> {
    const { job } = this;
    const shell = await job?.process;
    if (!job || !shell) return { isBusy: false, lastLines: '' };
    const capture = tmuxArguments('capture-pane', '-p', '-J', '-S', `-${SAVED_LINES}`);
    const [processes, { stdout }] = await Promise.all([
      processTree([shell.pid]),
      run('tmux', capture, { cwd: job.folder }),
    ]);
    return { isBusy: processes.length > 1, lastLines: stdout.toString().trim().slice(-LONGEST_EVENT) };
  }
}
