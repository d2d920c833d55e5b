import { type ChildProcess, spawn } from 'node:child_process';
import { noop } from '../system/async';

/**
 * A logind lock, held by a child process since Node can't receive the lock's descriptor. The child ends when its
 * standard input does, and so with this process.
 */
export class Inhibitor {
  private child?: ChildProcess;

  constructor(
    private readonly args: string[],
    private readonly onRefusal: (why: string | null) => void = noop,
  ) {}

  hold(): void {
    if (!this.child) {
      const args = ['--who=Lidhop', '--why=Handing a working agent off', ...this.args];
      const child = spawn('systemd-inhibit', args);
      let stderr = '';
      child.stderr.setEncoding('utf8').on('data', (text: string) => {
        stderr += text;
      });
      // The command runs only once the lock is held, and `cat` then echoes the line below.
      child.stdout.on('data', () => this.onRefusal(null));
      child.on('error', () => {
        stderr = 'systemd-inhibit is not installed';
      });
      child.once('close', (code) => {
        if (this.child !== child) return;
        // A child that was refused stays in `this.child`, so that the lock is not asked for again every second.
        if (code === 0) this.release();
        else this.onRefusal(stderr.trim().replace(/\.$/, '').slice(0, 200) || 'its lock was ended');
      });
      // A write fails only once the child has ended, which is reported above.
      child.stdin.on('error', noop);
      this.child = child;
    }
    this.child.stdin?.write('\n');
  }

  release(): void {
    this.child?.stdin?.end();
    this.child = undefined;
  }
}
