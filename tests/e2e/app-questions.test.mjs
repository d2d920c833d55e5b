import { describe, expect, onTestFinished, test } from 'vitest';
import { gate, read, scene, until, writeFiles } from '../helpers/index.mjs';
import { askChoices, CHECKS, DATABASE, proposePlan, resultsOf, untilSaid } from '../helpers/protocols.mjs';
import { audit, button, openApp, screenShows, screenText } from '../helpers/window.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const LONG_PLAN = `# Move the cart\n\n${'- Keep <b>every</b> old path for a release.\n'.repeat(60)}- The last step.`;

describe.skipIf(!process.env.LAB_ELECTRON)('the app', () => {
  test.runIf(IS_THOROUGH)(
    'announces each question once, takes the answers, and cancels a queued instruction',
    async () => {
      const s = await scene();
      const first = gate();
      const steps = [
        { ...askChoices('claude', [DATABASE, CHECKS]), hold: first.promise },
        ...proposePlan('claude', LONG_PLAN),
        ...proposePlan('claude', 'Add one file.'),
        { say: 'Built.' },
        { say: 'Changelog updated.' },
      ];
      await s.finishedSession('claude', steps, { flags: ['--permission-mode', 'plan'] });
      const { id } = await s.json(['handoff', '--yes']);
      const app = await openApp(s.laptop, { flags: ['--hidden'] });
      await app.trayShows('^shop: working');
      first.open();
      expect(await app.notified('shop: Claude Code has a question')).toContain('Which database? (Postgres / SQLite)');
      const opening = app.electron.waitForEvent('window');
      await app.clickInTray('^shop: Claude Code has a question');
      const page = await opening;
      const card = page.getByRole('region', { name: /^Claude Code has/ });
      await card.getByText('Which database?').waitFor();
      expect(await app.trayIcon()).toBe('attention');
      await button(page, 'Overview').click();
      await audit(page, 'overview-question');
      expect((await s.lidhop(['status'])).stdout).toMatch(
        new RegExp(
          `agent waiting.*Which database\\?.*2\\. SQLite: Use SQLite.*lidhop answer ${id} NUMBER.*in 1[45]m`,
          's',
        ),
      );

      await button(page.getByRole('region', { name: 'Needs you' }), 'Answer').click();
      const queue = page.getByRole('list', { name: 'Queued instructions' });
      for (const text of ['Delete the docs.', 'Update the changelog.']) {
        await page.getByLabel('Next instruction').fill(text);
        await page.keyboard.press('Enter');
        await queue.getByText(text).waitFor();
      }
      await audit(page, 'choice');
      await button(queue, 'Cancel “Delete the docs.”').click();
      await queue.getByText('Delete the docs.').waitFor({ state: 'detached' });

      await card.getByRole('button', { name: 'SQLite' }).press('Enter');
      for (const name of ['Lint', 'Tests']) await card.getByRole('checkbox', { name }).check();
      await card.getByLabel('Add your own words').fill('nothing slow');
      await page.keyboard.press('Enter');
      await card.getByText('Keep <b>every</b> old path').waitFor();
      expect(resultsOf(s).join()).toMatch(/SQLite.*Lint, Tests, nothing slow/s);
      await audit(page, 'plan');
      await card.getByLabel('tell the agent why').fill('Too much at once.');
      await page.keyboard.press('Enter');
      await card.getByText('Add one file.').waitFor();
      expect(s.model.requests.at(-1).text).toContain('Too much at once.');
      await button(card, 'Approve').click();

      await untilSaid(s, id, 'Changelog updated.');
      // With the window in front, a notice is shown there and not on the desktop. The log has them all.
      const announced = () => read(s.laptop.dataFolder, 'lidhop.log').match(/(?<=app: shop: ).*/g);
      await until('the end is announced', () => announced().includes('the agent has finished'));
      await app.trayShows('^shop: done');
      await card.waitFor({ state: 'detached' });
      expect(s.model.requests.at(-1).text).not.toContain('Delete the docs.');
      expect(announced().filter((text) => /question|plan/.test(text))).toHaveLength(4);
      expect([await queue.count(), await app.trayIcon()]).toEqual([0, 'ready']);
    },
  );

  test.runIf(IS_THOROUGH)('moves two sessions, talks to each, and brings both home with their commits', async () => {
    const s = await scene();
    const next = gate();
    for (const agent of ['claude', 'codex']) {
      s.model.scripts[agent] = [
        { shell: `echo ${agent} > ${agent}.txt`, hold: next.promise },
        { say: `Done by ${agent}.` },
        { shell: 'git add codex.txt && git commit -qm "Add a file"' },
        { say: `Committed by ${agent}.` },
      ];
      const { child } = s.laptop.startAgent(agent, s.repo, `script:${agent}`);
      onTestFinished(() => child.kill());
      await until(`${agent} works`, () => s.model.requests.some(({ script }) => script === agent));
    }
    s.model.scripts.home = [{ say: 'Never.', hold: gate().promise }];
    const { child } = s.laptop.startAgent('claude', s.laptop.home, 'script:home');
    onTestFinished(() => child.kill());
    const { page } = await openApp(s.laptop);
    const rows = page.getByRole('region', { name: 'On this computer' }).getByRole('listitem');
    const atHome = rows.filter({ hasText: 'your home folder' });
    await atHome.waitFor();
    expect(await atHome.getByRole('button').count()).toBe(0);
    await audit(page, 'overview-sessions');

    await button(rows.filter({ hasText: 'Claude Code' }), 'Hand off').click();
    const dialog = page.getByRole('dialog');
    expect(await dialog.getByRole('list', { name: 'Sessions that move' }).innerText()).toMatch(/Claude Code.*Codex/s);
    await dialog.getByLabel('Only this session').check();
    await dialog.getByText(/Codex session \S+ stays here/).waitFor();
    await audit(page, 'handoff-alone');
    await dialog.getByLabel('Only this session').uncheck();
    await dialog.getByText('More terms').click();
    await dialog.getByLabel('A choice waits for you').fill('forever');
    await audit(page, 'handoff-sessions');
    await button(dialog, 'Hand off').click();
    await page.getByRole('radio', { name: 'Codex working' }).check();
    const [id] = s.host.sandboxIds();
    expect(s.host.stateOf(id).spec.patienceMs).toBeNull();
    next.open();
    await screenShows(page, 'Done by codex');
    await page.getByRole('radio', { name: 'Claude Code done' }).waitFor();
    await page.getByLabel('Next instruction').fill('Commit it.');
    await page.keyboard.press('Enter');
    await screenShows(page, 'Committed by codex');
    expect(await screenText(page)).not.toContain('Done by claude');
    await audit(page, 'sessions');
    expect((await s.lidhop(['logs'])).stdout).toMatch(/^(?=.* claude Done by claude)(?=.* codex {2}Done by codex)/s);
    expect((await s.lidhop(['logs', '--session', 'claude'])).stdout).not.toContain('Done by codex');

    writeFiles(s.repo, { 'mine.txt': 'mine\n' });
    await button(page.getByRole('main'), 'Bring back').click();
    await dialog.getByText('and made 1 commit').waitFor();
    await button(dialog, 'Bring back').click();
    await button(dialog, 'Reopen in a terminal: Codex').waitFor();
    expect(await dialog.innerText()).toMatch(/is home.*1 commit.*claude .*--resume.*codex resume/s);
    await audit(page, 'returned-sessions');
    expect([await s.sh('git log -1 --format=%s'), read(s.repo, 'claude.txt'), read(s.repo, 'mine.txt')]).toEqual([
      expect.stringContaining('Add a file'),
      'claude\n',
      'mine\n',
    ]);
  });
});
