import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, test } from 'vitest';
import { SAVED_KEYS } from '../lab/laptop.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';
import { until } from '../lab/processes.mjs';
import { makeWorld } from '../lab/world.mjs';

export { until };
export { CLI, SAVED_KEYS, writeFiles } from '../lab/laptop.mjs';

export const AGENTS = ['claude', 'codex'];

/** For a test that is much the same on each agent, or each cloud. The usual run has only `one` of them. */
export const usually = (one, all = AGENTS) => (IS_THOROUGH ? all : [one]);
/** Within `describe.each(AGENTS)`: a test that the usual run makes only when `agent` is `one`. */
export const testUsually = (one, agent) => test.runIf(usually(one).includes(agent));

export const read = (...parts) => readFileSync(join(...parts), 'utf8');
export const has = (...parts) => existsSync(join(...parts));

/** Every file under a folder but git's own, with its kind and exact bytes. Names are kept as bytes too. */
export function snapshot(folder, prefix = '') {
  const files = {};
  for (const name of readdirSync(Buffer.from(folder), { encoding: 'latin1' }).filter((entry) => entry !== '.git')) {
    const path = Buffer.concat([Buffer.from(folder), Buffer.from(`/${name}`, 'latin1')]);
    const info = lstatSync(path);
    if (info.isDirectory()) Object.assign(files, snapshot(path, `${prefix}${name}/`));
    else if (info.isSymbolicLink()) files[prefix + name] = `link ${readlinkSync(path, 'latin1')}`;
    else
      files[prefix + name] =
        `${info.mode & 0o100 ? 'exec' : 'file'} ${info.isFile() ? readFileSync(path, 'latin1') : ''}`;
  }
  return files;
}

/** A model step with `hold: gate.promise` is not answered until the test opens the gate. */
export function gate() {
  let open;
  const promise = new Promise((resolve) => {
    open = resolve;
  });
  onTestFinished(() => open());
  return { promise, open };
}

/** A test's set-up: a world with one repo, and shortcuts for the usual commands. It is removed after the test. */
export async function scene({ files, name, ...options } = {}) {
  const world = await makeWorld(options);
  onTestFinished(() => world.close());
  const { laptop, model } = world;
  const repo = await laptop.makeRepo(name, files);
  const json = (args, more) => laptop.json(repo, args, more);
  const untilDone = (id) => until('the agent is done', () => world.host.stateOf(id).agentState === 'done');

  return {
    ...world,
    repo,
    json,
    error: (args, more) => laptop.error(repo, args, more),
    lidhop: (args, more) => laptop.lidhop(repo, args, more),
    git: (...args) => laptop.git(repo, ...args),
    sh: (script) => laptop.sh(repo, script),
    inSandbox: (script) => laptop.lidhop(repo, ['exec', '--', 'bash', '-c', script]),
    remoteRequests: () => model.requests.filter(({ key }) => Object.values(SAVED_KEYS).includes(key)),

    /** Starts an agent, and returns once it is in the middle of a long command. `steps` follow that command. */
    async startWorking(agent, steps, { flags, cwd = repo, start } = {}) {
      model.scripts.default = [{ shell: 'touch started; sleep 300' }, ...steps];
      const running = start ? await start() : laptop.startAgent(agent, cwd, 'Do the task.', flags);
      if (running.child) onTestFinished(() => running.child.kill());
      await until('the agent is in mid-task', () => has(cwd, 'started'));
      // An agent writes its messages a moment after it acts. Claude Code first notes the command in a row of another type.
      await until('its transcript says so', () =>
        transcriptsOf(laptop).some((path) => /"type":"(?:tool_use|function_call)".*touch started/.test(read(path))),
      );
      return running;
    },

    /** A finished session, which goes on with `steps` when it is resumed. */
    async finishedSession(agent, steps = [], { flags, cwd = repo } = {}) {
      model.scripts.default = [{ say: 'Ready.' }, ...steps];
      const { code, stderr } = await laptop.startAgent(agent, cwd, 'Get ready.', flags).done;
      if (code !== 0) throw new Error(stderr);
    },

    /** Starts a new session in a sandbox. */
    run(steps, flags = [], agent = 'claude') {
      model.scripts.default = steps;
      return json(['run', agent, '--prompt', 'Do the task.', '--yes', ...flags]);
    },

    /** Waits on the host's own record until the agent is done. It starts no program, as `lidhop wait` would. */
    untilDone,

    /** Hands off, and waits for the agent to finish. */
    async handOffAndWait(...flags) {
      await json(['handoff', '--yes', ...flags]);
      return json(['wait']);
    },

    /** Hands off, lets the agent finish, and returns the sandbox as the handoff reported it. */
    async handOffAndFinish(...flags) {
      const sandbox = await json(['handoff', '--yes', ...flags]);
      await untilDone(sandbox.id);
      return sandbox;
    },

    /** Resumes a session on the laptop, and returns the request that it then sends to the model. */
    async resumeHere(agent, id, { on = laptop, cwd = repo } = {}) {
      const args =
        agent === 'claude' ? ['-p', '--resume', id, 'Where were we?'] : ['exec', 'resume', id, 'Where were we?'];
      const { code, stderr, stdout } = await on.start(agent, args, { cwd }).done;
      if (code !== 0) throw new Error(stderr + stdout);
      return model.requests.findLast(({ text }) => text.includes('Where were we?'));
    },
  };
}

export function transcriptsOf(laptop) {
  const folders = ['.claude/projects', '.codex/sessions', '.codex/archived_sessions'].map((name) =>
    join(laptop.home, name),
  );
  return folders
    .filter(existsSync)
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((path) => join(folder, path)))
    .filter((path) => path.endsWith('.jsonl'));
}

export const transcriptPath = (laptop, id) => transcriptsOf(laptop).find((path) => path.endsWith(`${id}.jsonl`));

export const rowsOf = (path) =>
  read(path)
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
