// Which folders outside git move, where they begin, and that their sessions are protected.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, parse } from 'node:path';
import { expect, test, vi } from 'vitest';
import { findRepo } from '../../electron/checkpoint/git/queries';
import { offerAuto } from '../../electron/engine/auto/offer';
import { turnAutoOff, turnAutoOn } from '../../electron/engine/auto/on-off';
import { autoStatus } from '../../electron/engine/auto/status';
import { handOff } from '../../electron/engine/handoff/hand-off';
import { planHandoff, previewHandoff } from '../../electron/engine/handoff/plan';
import { findRecord } from '../../electron/engine/sandboxes/find';
import { SessionWatch } from '../../electron/engine/session-watch';
import { SECOND } from '../../shared/text/quantities';
import { FakeHost } from './support/host.mjs';
import { FakeLaptop } from './support/laptop.mjs';
import { FakeLink } from './support/link.mjs';
import { FakeTime } from './support/time.mjs';

const nothing = () => undefined;
const git = (cwd, ...args) =>
  execFileSync('git', ['-c', 'user.name=A', '-c', 'user.email=a@example.test', ...args], { cwd, stdio: 'pipe' });

function commitIn(folder) {
  git(folder, 'init', '-q');
  git(folder, 'commit', '-q', '--allow-empty', '-m', 'Start');
  return folder;
}

function make(...parts) {
  mkdirSync(join(...parts), { recursive: true });
  return join(...parts);
}

/** A laptop with a home folder of its own, and in that the plain folder `notes`. */
async function scene() {
  const time = new FakeTime();
  const host = new FakeHost(time.newClock());
  const laptop = await FakeLaptop.create(time, new FakeLink(host));
  const home = make(dirname(laptop.repo), 'users', 'me');
  for (const name of ['HOME', 'USERPROFILE']) vi.stubEnv(name, home);
  vi.stubEnv('CODEX_HOME', join(home, '.codex'));
  const notes = make(home, 'notes');
  const inside = make(notes, 'drafts');
  writeFileSync(join(notes, 'plan.md'), 'one\n');
  const { engine } = await laptop.newProcess();
  const rootOf = async (folder) => (await findRepo(folder)).root;
  return { time, host, laptop, engine, home, notes, inside, rootOf };
}

function linkTo(target, link) {
  symlinkSync(target, link, 'junction');
  return link;
}

function withoutHead(repo) {
  rmSync(join(repo, '.git', 'HEAD'));
  return repo;
}

test.each([
  ['the home folder', /is your home folder/, (s) => s.home],
  ['a symlink to it', /is your home folder/, (s) => linkTo(s.home, join(s.notes, 'link'))],
  ['a home folder that is a repo', /is your home folder/, (s) => commitIn(s.home)],
  ['a folder above it', /holds your home folder/, (s) => dirname(s.home)],
  ['the top of the disk', /is the whole disk/, (s) => parse(s.home).root],
  ['Lidhop’s folder', /is Lidhop’s own folder/, (s) => s.laptop.home],
  ['a folder in an agent’s', /is inside Codex’s own folder/, (s) => make(s.home, '.codex', 'skills')],
  ['a folder that holds an agent’s', /holds Codex’s/, (s) => vi.stubEnv('CODEX_HOME', s.inside) && s.notes],
  ['an agent’s, after `git init`', /is Codex’s/, (s) => git(make(s.home, '.codex'), 'init') && join(s.home, '.codex')],
  ['a bare repo', /bare repo/, (s) => git(s.notes, 'init', '--bare') && s.notes],
  ['a repo with no HEAD', /git can’t read them/, (s) => withoutHead(commitIn(s.notes))],
  ['a folder in one', /notes has git’s files/, (s) => withoutHead(commitIn(s.notes)) && s.inside],
])('%s is refused, and a session there is listed with the reason', async (_name, reason, prepare) => {
  const s = await scene();
  const cwd = prepare(s);
  await expect(findRepo(cwd)).rejects.toMatchObject({ code: 'not_a_repo', message: expect.stringMatching(reason) });
  const id = await s.laptop.agent.open(cwd);
  const watch = new SessionWatch(s.engine.clock, nothing, s.laptop.fileWatchers);
  expect(await watch.list()).toEqual([]);
  expect(watch.unmovable).toMatchObject([{ id, reason: expect.stringMatching(reason), fix: expect.any(String) }]);
});

test.each([
  ['the empty .git folder that Codex makes', (s) => make(s.notes, '.git')],
  ['an empty .git file', (s) => writeFileSync(join(s.notes, '.git'), '')],
  ['a repo of the whole home folder around it', (s) => commitIn(s.home)],
])('a folder is plain despite %s', async (_name, prepare) => {
  const s = await scene();
  prepare(s);
  await s.laptop.agent.open(s.notes);
  const { preview } = await s.laptop.run((engine) => previewHandoff(engine, { cwd: s.notes, terms: {} }));
  expect(preview).toMatchObject({ repo: s.notes, branch: null, hasHistory: false, moves: [{ path: 'plan.md' }] });
});

test('a repo with commits in an agent’s folder is still a repo', async () => {
  const s = await scene();
  const skills = commitIn(make(s.home, '.codex', 'skills'));
  expect(await s.rootOf(skills)).toBe(skills);
});

test('from a subfolder, a handoff takes the folder of the open session, and later commands find its sandbox', async () => {
  const s = await scene();
  await s.laptop.agent.open(s.notes);
  const repoOf = async (request) =>
    (await s.laptop.run((engine) => previewHandoff(engine, { cwd: s.inside, terms: {}, ...request }))).preview.repo;
  // A new session takes no more than the folder that the user is in.
  expect([await repoOf({}), await repoOf({ isNew: true, agent: 'claude' })]).toEqual([s.notes, s.inside]);

  const { id } = await s.laptop.run(async (engine) =>
    handOff(engine, await planHandoff(engine, { cwd: s.inside, terms: {} }), { progress: nothing }),
  );
  expect((await findRecord(s.engine, { cwd: s.inside })).id).toBe(id);
  await expect(repoOf({ isNew: true, agent: 'claude' })).rejects.toMatchObject({ code: 'already_handed_off' });
  renameSync(s.notes, join(s.home, 'renamed'));
  expect((await findRecord(s.engine, { cwd: join(s.home, 'renamed', 'drafts') })).id).toBe(id);
});

test('files that make a protected folder look like a bare repo don’t redirect Lidhop', async () => {
  const s = await scene();
  await s.laptop.turnAutoOn({ repo: s.notes, commonDir: join(s.notes, '.git') });
  git(s.notes, 'init', '-q', '--bare');
  expect(await s.rootOf(s.inside)).toBe(s.notes);
  writeFileSync(join(s.notes, 'config'), '[core]\nrepositoryformatversion = 0\nbare = false\nworktree = drafts\n');
  expect(await s.rootOf(s.notes)).toBe(s.notes);
});

test('a folder does not move while one inside it is protected or away', async () => {
  const s = await scene();
  await s.laptop.agent.open(s.inside);
  const plan = (engine, cwd) => planHandoff(engine, { cwd, terms: {} });
  const planOuter = () => s.laptop.run((engine) => plan(engine, s.notes));
  await s.laptop.turnAutoOn({ repo: s.inside, commonDir: join(s.inside, '.git') });
  await expect(planOuter()).rejects.toMatchObject({ hint: expect.stringContaining('auto off') });
  await s.laptop.run((engine) => turnAutoOff(engine, s.inside));
  await s.laptop.run(async (engine) => handOff(engine, await plan(engine, s.inside), { progress: nothing }));
  await expect(planOuter()).rejects.toMatchObject({ code: 'already_handed_off' });
});

test('automatic handoff covers a session in a subfolder, outlasts `git init`, and takes over', async () => {
  const s = await scene();
  const { laptop, time, host } = s;
  const sessionId = await laptop.agent.open(s.inside);
  const watch = new SessionWatch(s.engine.clock, nothing, laptop.fileWatchers);
  expect(await watch.list()).toMatchObject([{ repo: s.inside }]);
  await laptop.run(async (engine) =>
    turnAutoOn(engine, (await offerAuto(engine, { cwd: s.notes, terms: {} })).consent),
  );
  expect(await watch.list()).toMatchObject([{ repo: s.notes }]);

  const until = (what, check) => time.until(what, check, { withinMs: 90 * SECOND });
  await laptop.startGuard(12 * SECOND);
  await until('it is protected', () => laptop.protectionOf(sessionId)?.state === 'ready');
  const status = () => laptop.run((engine) => autoStatus(engine, s.inside));
  expect(await status()).toMatchObject({ repo: s.notes, on: true, safeToClose: true });
  writeFileSync(join(s.notes, 'id_rsa'), '-----BEGIN OPENSSH PRIVATE KEY-----\n');
  await until('a new secret stays', () =>
    laptop.protectionOf(sessionId).staysBehind.some(({ path }) => path === 'id_rsa'),
  );
  expect(readdirSync(s.notes)).toEqual(['drafts', 'id_rsa', 'plan.md']);

  const { sandbox } = laptop.protectionOf(sessionId);
  const { base } = host.stateOf(sandbox);
  git(s.notes, 'init', '-q');
  await until('the standby has that', () => host.stateOf(sandbox).base !== base);
  await laptop.announceSleep();
  await until('the sandbox has taken over', () => host.stateOf(sandbox).ownership.owner === 'sandbox');
  await laptop.run((engine) => turnAutoOff(engine, s.inside));
  expect((await status()).on).toBe(false);
});
