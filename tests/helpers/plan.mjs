import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { SIGN_IN_CODE, startVendors, TOKEN_MARKS } from '../lab/vendors.mjs';
import { CLI, until } from './index.mjs';

/** What a user would paste from the page that Claude Code's link opens. */
export const codeFor = (printed) => `${SIGN_IN_CODE}#${/authorize\?(\S+)/.exec(printed)[1]}`;

/** For `scene`'s `behind`: the vendors' doubles. */
export async function behindVendors(folder, model) {
  const vendors = await startVendors(join(folder, 'vendors'), model);
  onTestFinished(vendors.close);
  return vendors;
}

/** Runs `lidhop login`, and does what the agent asks for. Returns how it ended. */
export async function logIn(s, agent, { flags = ['--default'], code = codeFor } = {}) {
  const running = s.laptop.start('node', [CLI, 'login', agent, ...flags], { keepsInput: true });
  if (agent === 'claude') {
    await until(
      'it asks for the code',
      () => /Paste code/.test(running.output().stderr) || running.child.exitCode !== null,
    );
    running.child.stdin.write(`${code(running.output().stderr)}\n`);
  }
  return running.done;
}

/** The files that hold a login's token, in folders of the laptop's or the host's. Git's objects are searched unpacked. */
export async function filesWithTokens(s, ...folders) {
  const marks = TOKEN_MARKS.map((mark) => `-e ${mark}`).join(' ');
  const script = `
    grep -rlaF ${marks} "$@"
    find "$@" -type d -name objects | while read -r objects; do
      GIT_OBJECT_DIRECTORY="$objects" git -c safe.directory='*' cat-file --batch-all-objects --batch | grep -qaF ${marks} && echo "$objects"
    done`;
  const { stdout } = await s.laptop.start('sh', ['-c', script, 'sh', ...folders], { cwd: s.repo }).done;
  return stdout.split('\n').filter(Boolean);
}
