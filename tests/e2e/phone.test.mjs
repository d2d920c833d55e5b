import { join } from 'node:path';
import { expect, test } from 'vitest';
import { guardedScene } from '../helpers/guarded.mjs';
import { gate, has, read, scene, until, usually } from '../helpers/index.mjs';
import { startNtfy } from '../helpers/ntfy.mjs';
import { askChoices, DATABASE, resultsOf } from '../helpers/protocols.mjs';
import { freezeLaptop, openShell, UNATTENDED } from '../lab/desk.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

/** A command on the host, from an SSH client that is not the laptop. */
async function phoneOf(s) {
  const phone = await s.newLaptop();
  phone.setUp(s.host);
  const options = ['-F', '/dev/null', '-i', phone.identity, '-o', `UserKnownHostsFile=${phone.home}/.ssh/known_hosts`];
  const ssh = ['ssh', ...options, s.host.destination];
  // The lab's sshd is not root, and so can't make a terminal itself.
  const onTerminal = (line) => `script -qefc '~/.lidhop/bin/lidhop ${line}' /dev/null`;
  return {
    run: (line) => phone.start('ssh', [...ssh.slice(1), `~/.lidhop/bin/lidhop ${line}`]).done,
    terminal: (line) =>
      phone.terminal(phone.home, ['sh', '-c', 'stty raw -echo; "$@"', 'sh', ...ssh, onTerminal(line)]),
  };
}

test.each(usually('claude'))('with the laptop frozen, %s asks, a button answers, and "done" arrives', async (agent) => {
  const s = await guardedScene({ lease: '5s' });
  const ntfy = await startNtfy(s);
  const { url: topic } = await s.json(['notify', 'add', 'ntfy', ntfy.url]);
  const logind = await s.startLogind();
  s.startGuard();
  const terminal = await openShell(s.laptop, s.repo);
  await terminal.enter(UNATTENDED[agent].command);
  await terminal.untilAgentIsOpen(agent);
  const phone = await phoneOf(s);

  for (const night of IS_THOROUGH ? [1, 2] : [1]) {
    const asleep = gate();
    const summary = `Night ${night}: the cart uses SQLite.`;
    s.model.scripts[`night${night}`] = [
      { shell: `touch began-${night}` },
      { ...askChoices(agent, [DATABASE]), hold: asleep.promise },
      {
        shell: `echo sqlite > db-${night}.txt; env; grep -rs -e '-reply' -e 'lidhop-[0-9a-f]\\{32\\}' /lidhop/link /lidhop/keeper ~ /etc/hosts; ls ${s.host.home}/.lidhop`,
      },
      { say: summary },
    ];
    await terminal.enter(`Do script:night${night}`);
    await until('the standby is armed', () => s.standbyOf()?.ownership.armed && s.standbyHas(`began-${night}`));
    await s.untilStandbyHasRow(`"type":"(tool_use|function_call)".*began-${night}`);
    const thaw = await freezeLaptop(s.laptop, s.host);
    // The laptop's connections stay dead, and the phone can make new ones.
    s.host.mode = 'up';
    await ntfy.next(topic, /the agent moved to box/, night);
    // On the second night, the service is down as the question is asked.
    ntfy.isDown = night === 2;
    asleep.open();
    await s.untilStandby(
      'waits',
      ({ agentState, timeline }) =>
        agentState === 'waiting' && (!ntfy.isDown || timeline.some(({ text }) => text.includes('not reached'))),
    );
    ntfy.isDown = false;

    const question = await ntfy.next(topic, /has a question/, night);
    expect(question.message).toContain('Which database?\n\n1. Postgres\n2. SQLite');
    expect((await phone.run('ls')).stdout).toContain('has a question: Which database?');
    expect(await ntfy.press(question, '2. SQLite')).toBe(200);
    // Two presses a moment apart may be delivered in either order.
    await s.untilStandby('has the answer', ({ agentState }) => agentState !== 'waiting');
    await ntfy.press(question, '1. Postgres');
    const done = await ntfy.next(topic, /has finished/, night);
    expect(done.message).toMatch(
      new RegExp(`^${summary}\n\n1 file changed: db-${night}.txt.\nIt cost .*\\$0\\.\\d\\d\\.$`),
    );
    const [answer, searched] = resultsOf(s).slice(-2);
    expect(answer).toContain('SQLite');
    expect(searched).toMatch(/LIDHOP_SANDBOX=1.*No such file or directory/s);
    expect(searched).not.toContain(new URL(topic).pathname.slice(1));

    thaw();
    await logind.emit('PrepareForSleep', false);
    await terminal.until('the work is home', () => has(s.repo, `db-${night}.txt`));
    await terminal.untilAgentIsOpen(agent, summary);
    expect(await ntfy.titles(topic)).toHaveLength(4 * night);
  }
  expect(read(s.laptop.dataFolder, 'lidhop.log')).not.toContain(new URL(topic).pathname);
});

test.runIf(IS_THOROUGH)(
  'a private ntfy server takes a token, and its buttons carry that only where they must',
  async () => {
    const s = await scene();
    const ntfy = await startNtfy(s, { isPrivate: true });
    await ntfy.admin('user', 'add', 'me');
    await ntfy.admin('access', 'me', 'agents', 'read-write');
    [ntfy.token] = /tk_\w+/.exec(await ntfy.admin('token', 'add', 'me'));
    const topic = `${ntfy.url}/agents`;
    const tested = async (expected = 0) => (await s.json(['notify', 'test'], { expected })).hosts[0].checks[0];

    await s.json(['notify', 'add', 'ntfy', topic]);
    expect(await tested(1)).toMatchObject({ status: 'fail', fix: expect.stringContaining('access token') });
    await s.json(['notify', 'add', 'ntfy', topic, '--token'], { input: `${ntfy.token}\n` });
    expect((await tested()).detail).toContain('no buttons');
    await ntfy.admin('access', 'me', 'agents-reply', 'read-write');
    expect((await tested()).detail).toContain('carries your access token');
    await ntfy.admin('access', 'everyone', 'agents-reply', 'write-only');
    expect(await tested()).toMatchObject({ status: 'ok' });

    const hostile = `"; http, Evil, ${ntfy.url}\nX-Actions: view, Evil, ${ntfy.url}\n${'😀<'.repeat(500)}`;
    const { id } = await s.run(
      [askChoices('claude', [{ ...DATABASE, question: hostile }]), { say: 'Chosen.' }],
      ['--idle', '1s'],
    );
    const question = await ntfy.next(topic, /has a question/);
    expect(question.actions.map(({ label }) => label)).toEqual(['1. Postgres', '2. SQLite']);
    expect([question.attachment, question.sequence_id]).toEqual([undefined, expect.any(String)]);
    expect(JSON.stringify(question)).not.toContain(ntfy.token);
    await until('the sandbox has stopped', () => s.host.stateOf(id).state === 'stopped');
    await ntfy.press(question, '1. Postgres');
    expect((await ntfy.next(topic, /has finished/)).message).toContain('Chosen.');
    await s.json(['back']);
    await until('nothing of the sandbox runs', () => !s.host.wardenOf(id));
    await s.json(['notify', 'rm']);
    expect((await s.host.sh(`grep -rl ${ntfy.token} ${join(s.host.home, '.lidhop')} || true`)).trim()).toBe('');
  },
);

test.runIf(IS_THOROUGH)(
  'over SSH, the host’s own command wakes, attaches to, instructs and stops a sandbox',
  async () => {
    const s = await scene();
    const steps = [askChoices('claude', [DATABASE]), { say: 'Chosen.' }, { say: 'Typed.' }, { shell: 'sleep 300' }];
    const { id } = await s.run(steps, ['--idle', '4s', '--patience', 'forever']);
    const phone = await phoneOf(s);
    await until('the sandbox has stopped', () => s.host.stateOf(id).state === 'stopped');
    expect(await phone.run('answer 9')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('There is no option 9'),
    });
    expect(await phone.run('answer 2')).toMatchObject({ code: 0 });
    const terminal = await phone.terminal('attach');
    await terminal.shows('bypass permissions on');
    await terminal.shows('Chosen.');
    await terminal.enter('And now?');
    await terminal.shows('Typed.');
    await terminal.type('C-]');
    await terminal.shows('[exit 0]');
    expect(JSON.parse((await phone.run('send --prompt Wait. --json')).stdout)).toMatchObject({ agentState: 'working' });
    expect((await phone.run('logs')).stdout).toContain('Answered: SQLite');
    expect(JSON.parse((await phone.run('stop --json')).stdout)).toMatchObject({ stopReason: 'user' });
    expect(await s.json(['back'])).toMatchObject({ applied: true });
  },
);
