import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { CLI, has, read, scene, transcriptPath, until } from '../helpers/index.mjs';
import { askChoices, DATABASE } from '../helpers/protocols.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

test.runIf(IS_THOROUGH)(
  'sessions of both agents work side by side in one sandbox, each in its folder and under its own rules',
  async () => {
    const s = await scene();
    const { scripts } = s.model;
    const work = (name) => [{ shell: `touch ${name}.started; sleep 300` }, { shell: `basename "$PWD" > ${name}.txt` }];
    scripts.free = [...work('free'), { shell: 'mkdir free.made' }, { say: 'Free is done.' }];
    scripts.ruled = [...work('ruled'), { shell: 'mkdir ruled.made' }, { shell: 'true' }, { say: 'Ruled is done.' }];
    scripts.asks = [...work('asks'), askChoices('codex', [DATABASE]), { say: 'Asks is done.' }];
    const [api, web] = ['api', 'web'].map((name) => join(s.repo, name));
    for (const folder of [api, web]) mkdirSync(folder);
    const locals = [
      s.laptop.startAgent('claude', s.repo, 'script:free'),
      s.laptop.startAgent('claude', api, 'script:ruled', ['--disallowedTools=Bash(mkdir:*)']),
      s.laptop.startAgent('codex', web, 'script:asks'),
    ];
    onTestFinished(() => locals.forEach(({ child }) => child.kill()));
    await until(
      'all are at work',
      () => has(s.repo, 'free.started') && has(api, 'ruled.started') && has(web, 'asks.started'),
    );

    const { id, sessions } = await s.json(['handoff', '--yes']);
    const codex = sessions.find(({ agent }) => agent === 'codex');
    const statuses = () => s.host.stateOf(id).sessions;
    const untilStates = (expected) =>
      until(
        `the sessions are ${expected}`,
        () =>
          statuses()
            .map(({ agentState }) => agentState)
            .sort()
            .join() === expected,
      );
    await untilStates('done,done,waiting');
    await s.json(['answer', '--session', codex.sessionId, 'SQLite']);
    await untilStates('done,done,done');
    const ruled = statuses().find(({ summary }) => summary === 'Ruled is done.');

    if (IS_THOROUGH) {
      scripts.fresh = [{ say: 'A fresh start.' }];
      for (const [session, ready, clear] of [
        [ruled, 'bypass permissions', '/clear'],
        [codex, 'Ask Codex', '/new'],
      ]) {
        const terminal = await s.laptop.terminal(s.repo, ['node', CLI, 'attach', '--session', session.sessionId]);
        onTestFinished(terminal.close);
        await terminal.shows(ready);
        await terminal.shows('is done.');
        await terminal.enter(clear);
        await until(
          'the screen is cleared',
          async () => !(await terminal.screen()).split('\n').slice(-60).join().includes('is done.'),
        );
        await terminal.enter('script:fresh');
        await until('it has answered', () =>
          statuses().some(
            ({ sessionId, summary, agentState }) =>
              sessionId === session.sessionId && summary === 'A fresh start.' && agentState === 'done',
          ),
        );
      }
    }

    const back = await s.json(['back']);
    expect([read(s.repo, 'free.txt'), read(api, 'ruled.txt'), read(web, 'asks.txt')]).toEqual([
      'shop\n',
      'api\n',
      'web\n',
    ]);
    const said = sessions.map(({ sessionId }) => read(transcriptPath(s.laptop, sessionId)));
    expect(said.map((text) => [...new Set(text.match(/\w+(?= is done\.)/g))].join()).sort()).toEqual([
      'Asks',
      'Free',
      'Ruled',
    ]);
    expect(said.filter((text) => text.includes('has been denied'))).toEqual([
      read(transcriptPath(s.laptop, ruled.sessionId)),
    ]);
    if (IS_THOROUGH) {
      const fresh = await s.sh(`grep -rl 'A fresh start' ~/.claude/projects ~/.codex/sessions`);
      const ids = fresh.match(/[\da-f-]{36}(?=\.jsonl)/g);
      expect(ids.map((later) => JSON.stringify(back).includes(later))).toEqual([true, true]);
    }
  },
);
