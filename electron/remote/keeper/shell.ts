import { join } from 'node:path';
import { exists } from '../../system/files';
import { type Keeper, workEnvironment } from './keeper';
import { runInTmux, type TmuxJob } from './tmux';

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
}
