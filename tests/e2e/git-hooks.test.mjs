import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { root } from '../../build/setup.mjs';
import { writeScripts } from '../helpers/claude-setup.mjs';
import { has, read, scene, writeFiles } from '../helpers/index.mjs';
import { startToolMirrors } from '../helpers/tool-mirrors.mjs';
import { IS_THOROUGH, PROGRAMS } from '../lab/places.mjs';

const CHECK =
  '#!/bin/sh\ntouch hook-ran\nif git diff --cached | grep -q TODO; then echo "No TODO, please."; exit 1; fi\n';
const TRY = `echo TODO > a.txt; git add a.txt; git commit -qm Bad; echo fine > a.txt; git add a.txt; git commit -qm Good
git log --format=%s -2`;

const WAYS = {
  '.git/hooks, with a script beside it': `cp ~/check.sh .git/hooks/common.sh
    printf '#!/bin/sh\\n. "$(dirname "$0")/common.sh"\\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`,
  'a symlink into the repo':
    'install -D ~/check.sh "my tools/check"; ln -s "../../my tools/check" .git/hooks/pre-commit',
  'the user’s own core.hooksPath':
    'install -D ~/check.sh ~/.hooks/pre-commit; git config --global core.hooksPath "~/.hooks"',
  Husky: `node ${join(root, 'node_modules/husky/bin.js')}; tail -n+2 ~/check.sh > .husky/pre-commit`,
};

test.runIf(IS_THOROUGH).each(Object.keys(WAYS))('a pre-commit hook stops the agent’s commit: %s', async (way) => {
  const s = await scene();
  writeFiles(s.laptop.home, { 'check.sh': CHECK });
  await s.sh(WAYS[way]);
  await s.finishedSession('claude', [{ shell: TRY }, { say: 'Done.' }]);
  const { carried, gaps } = await s.json(['handoff', '--dry-run']);
  expect(carried.filter(({ kind }) => kind === 'git-hook')).toEqual([{ kind: 'git-hook', name: 'pre-commit' }]);
  expect(gaps).toEqual([]);
  await s.handOffAndFinish();
  expect(s.remoteRequests().at(-1).text).toMatch(/No TODO, please\..*Good\\nStart/s);
  expect(has(s.repo, 'hook-ran')).toBe(false);

  // A hook that the agent writes never comes home, and one that the user has removed is gone from the next handoff.
  await s.inSandbox('printf "#!/bin/sh\\n" | install /dev/stdin .git/hooks/post-commit');
  await s.json(['back']);
  expect(has(s.repo, '.git/hooks/post-commit')).toBe(false);
  await s.sh('rm -f .git/hooks/pre-commit .husky/pre-commit ~/.hooks/pre-commit');
  await s.handOffAndFinish();
  expect((await s.inSandbox('echo TODO > b.txt; git add b.txt; git commit -qm Allowed')).code).toBe(0);
});

test.runIf(IS_THOROUGH).each(['.git/hooks', '.husky'])(
  'a hook in %s whose program is missing is off until the program is there, and the others stay on',
  async (folder) => {
    const setup = folder === '.husky' ? 'git config core.hooksPath .husky/_' : 'true';
    const s = await scene({ files: { '.lidhop.json': JSON.stringify({ setup }) } });
    if (folder === '.husky') await s.sh(`node ${join(root, 'node_modules/husky/bin.js')}`);
    writeScripts(s.repo, {
      [`${folder}/pre-commit`]: '#!/bin/sh\nlint-things\n',
      [`${folder}/commit-msg`]: '#!/bin/sh\n! grep -q Bad "$1"\n',
    });
    await s.finishedSession('claude', [{ shell: TRY }, { say: 'Done.' }]);
    const { stderr } = await s.lidhop(['handoff', '--yes']);
    expect(stderr).toMatch(/not be held back by the git hook pre-commit \(it runs lint-things/);
    await s.json(['wait']);
    expect(s.remoteRequests().at(-1).text).toMatch(/Good\\nStart/);

    await s.json(['back']);
    writeScripts(s.host.home, { 'tools/bin/lint-things': '#!/bin/sh\necho "Linted."; exit 1\n' });
    await s.json(['host', 'edit', 'box', '--tools', '~/tools']);
    await s.handOffAndFinish();
    expect((await s.inSandbox('git commit --allow-empty -m Fine 2>&1')).stdout).toContain('Linted.');
  },
);

const FETCHED = join(PROGRAMS, 'hook-managers');
const PRE_COMMIT_SETTINGS = {
  '.pre-commit-config.yaml':
    'repos: [{ repo: local, hooks: [{ id: a, name: a, entry: ./check.sh, language: script }] }]\n',
};
const MANAGERS = {
  'pre-commit': [PRE_COMMIT_SETTINGS, `PYTHONPATH=$(ls ${FETCHED}/wheels/*.whl | tr '\\n' :) python3 -m pre_commit`],
  prek: [PRE_COMMIT_SETTINGS, `${FETCHED}/node_modules/.bin/prek`],
  lefthook: [
    { 'lefthook.yml': 'pre-commit: { commands: { a: { run: ./check.sh } } }\n' },
    `${FETCHED}/node_modules/.bin/lefthook`,
  ],
};

test.runIf(IS_THOROUGH).each(Object.keys(MANAGERS))('the set-up installs %s, which the host lacks', async (manager) => {
  const [files, program] = MANAGERS[manager];
  const s = await scene({ files });
  writeScripts(s.repo, { 'check.sh': CHECK.replace('touch hook-ran\n', '') });
  await s.sh('git add -A; git commit -q --amend -m Start');
  await s.finishedSession('claude', [{ shell: TRY }, { say: 'Done.' }]);
  expect((await s.json(['handoff', '--dry-run'])).setup).toBe(null);
  await s.sh(`${program} install`);
  expect(await s.json(['handoff', '--dry-run'])).toMatchObject({ setup: manager, gaps: [] });

  const lock = JSON.parse(read(FETCHED, 'node_modules/.package-lock.json'));
  const mirrors = await startToolMirrors(s, {
    packages: Object.keys(lock.packages).map((path) => join(FETCHED, path)),
  });
  const wheels = readdirSync(join(FETCHED, 'wheels'));
  for (const name of wheels) {
    mirrors.files[`/${name}`] = readFileSync(join(FETCHED, 'wheels', name));
    mirrors.files[`/simple/${name.split('-')[0].replaceAll('_', '-')}/`] = `<a href="/${name}">${name}</a>`;
  }
  writeFiles(s.host.home, { '.pip/pip.conf': `[global]\nindex-url = http://${mirrors.address}/simple\n` });
  const flags = ['--yes', '--network', 'allowlist', ...mirrors.flags];
  const { setup, rehearsalWarnings } = await s.json(['handoff', ...flags], { env: mirrors.env });
  expect([setup.ok, rehearsalWarnings], setup.output).toEqual([true, []]);
  await s.json(['wait']);
  expect(s.remoteRequests().at(-1).text).toMatch(/No TODO, please\..*Good\\nStart/s);
});
