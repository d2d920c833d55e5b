import { expect, test } from 'vitest';
import { gate, read, scene, until } from '../helpers/index.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const COUNT = 20;

test.runIf(IS_THOROUGH)(
  'many agents work on one host at once, and each brings back only its own work',
  { timeout: 600_000 },
  async () => {
    const s = await scene();
    const everyoneIsWorking = gate();
    const repos = [];
    for (let n = 0; n < COUNT; n++) repos.push(await s.laptop.makeRepo(`repo-${n}`));
    // Each takes the same port and the same temp file.
    const serve = `basename $PWD > /tmp/name; node -e "http.createServer((q, r) => r.end(fs.readFileSync('/tmp/name'))).listen(8080, () => fs.writeFileSync('/tmp/up', ''))" >/dev/null 2>&1 & until [ -e /tmp/up ]; do sleep 0.2; done; curl -s localhost:8080 > name.txt`;
    s.model.scripts.default = [{ shell: serve }, { say: 'Done.', hold: everyoneIsWorking.promise }];
    const inFours = async (work) => {
      for (let n = 0; n < repos.length; n += 4)
        await Promise.all(repos.slice(n, n + 4).map((repo, offset) => work(repo, n + offset)));
    };

    await inFours((repo, n) => s.laptop.json(repo, ['run', n % 4 ? 'claude' : 'codex', '--prompt', 'Go.', '--yes']));
    expect(s.host.sandboxIds().map((id) => s.host.stateOf(id).agentState)).toEqual(repos.map(() => 'working'));
    everyoneIsWorking.open();
    await until(
      'all are done',
      () => s.host.sandboxIds().every((id) => s.host.stateOf(id).agentState === 'done'),
      300_000,
    );
    await inFours((repo) => s.laptop.json(repo, ['back']));
    expect(repos.map((repo) => read(repo, 'name.txt'))).toEqual(repos.map((_, n) => `repo-${n}\n`));
  },
);
