import { execFileSync } from 'node:child_process';
import { mkdtempSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readGitHooks } from '../../electron/engine/git-hooks';

function repoWith(hooks, script = '') {
  const repo = realpathSync(mkdtempSync(join(homedir(), 'hooks-')));
  const sh = (text, input) => execFileSync('sh', ['-ec', text], { cwd: repo, input });
  sh('git init -q; mkdir -p .git/hooks');
  for (const [name, text] of Object.entries(hooks)) sh(`cat > .git/hooks/${name}; chmod +x .git/hooks/${name}`, text);
  sh(script);
  return repo;
}

const hooksOf = (repo) => readGitHooks({ repo, cwd: repo }, { namedVariables: [] });

const unix = test.skipIf(process.platform === 'win32');

unix('hooks that git would not run, and those of Git LFS, are not sent', async () => {
  const lfs = '#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { echo >&2 "no"; exit 2; }\ngit lfs pre-push "$@"\n';
  const repo = repoWith({ 'pre-push': lfs, 'commit-msg': '#!/bin/sh\nexit 1\n' }, 'chmod -x .git/hooks/commit-msg');
  expect(await hooksOf(repo)).toMatchObject({ carried: [], gaps: [], forSandbox: { sentHooks: [] } });
  const off = repoWith({ 'pre-commit': '#!/bin/sh\nexit 1\n' }, 'git config core.hooksPath /dev/null');
  expect((await hooksOf(off)).carried).toEqual([]);
});

unix('a hook’s programs are named, except those that the project installs', async () => {
  const hooks = {
    'pre-commit': '#!/bin/sh\nlint-staged && /opt/homebrew/bin/gitleaks protect\n',
    'pre-push': '#!/bin/sh\ncall_lefthook() { if swift -v; then mint run; fi; }\ncall_lefthook run pre-push\n',
    'post-commit': '#!/bin/sh\nctags -R\n',
  };
  const repo = repoWith(hooks, 'mkdir -p node_modules/.bin; touch node_modules/.bin/lint-staged');
  const { programs } = await hooksOf(repo);
  expect(
    programs
      .filter(({ program }) => program !== 'sh')
      .map(({ program, neededBy, isRule }) => [program, neededBy.name, isRule]),
  ).toEqual([
    ['gitleaks', 'pre-commit', true],
    ['lefthook', 'pre-push', true],
    ['ctags', 'post-commit', false],
  ]);
});

unix('a hook that holds a secret stays behind, as a rule that is dropped', async () => {
  const { gaps, fileRoots } = await hooksOf(repoWith({ 'pre-push': `#!/bin/sh\nTOKEN=ghp_${'a'.repeat(36)} ci\n` }));
  expect(gaps).toEqual([{ kind: 'git-hook', name: 'pre-push', reason: 'it seems to hold a secret', isRule: true }]);
  expect(fileRoots).toEqual({});
});
