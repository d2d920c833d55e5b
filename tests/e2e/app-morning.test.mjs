import { describe, expect, test } from 'vitest';
import { guardedScene } from '../helpers/guarded.mjs';
import { AGENTS, gate, has, read, SAVED_KEYS, until, usually } from '../helpers/index.mjs';
import { askChoices, DATABASE } from '../helpers/protocols.mjs';
import { audit, button, gone, openApp, pressByKeyboard, region } from '../helpers/window.mjs';
import { freezeLaptop, openShell, UNATTENDED } from '../lab/desk.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const SUMMARY =
  '## Done\n\nThe cart **counts** now. <img src=x>\n\n- `total()` multiplies\n- [Notes](https://example.test/n)';

async function deskWithApp(agent, { follows }) {
  const s = await guardedScene({ flags: ['--patience', '1s'] });
  const app = await openApp(s.laptop);
  const { page } = app;
  // At logind's own signal, Chromium would close Playwright's connection.
  const powerEvent = (name) => app.electron.evaluate(({ powerMonitor }, event) => powerMonitor.emit(event), name);
  const report = region(page, 'While you were away');
  const terminal = await openShell(s.laptop, s.repo, { follows });

  /** The lid closes after the task's first step, and opens once the sandbox is in the state `last`. */
  async function night(name, steps, last) {
    const next = gate();
    s.model.scripts[name] = [{ shell: `touch began-${name}` }, { ...steps[0], hold: next.promise }, ...steps.slice(1)];
    await terminal.untilAgentIsOpen(agent);
    await terminal.enter(`Count the cart script:${name}`);
    await until(
      'the standby has the first step',
      () => s.standbyOf()?.ownership.armed && s.standbyHas(`began-${name}`),
    );
    await s.untilStandbyHasRow(`"type":"(tool_use|function_call)".*began-${name}`);
    await powerEvent('suspend');
    await s.untilStandby('has taken over', ({ ownership }) => ownership.owner === 'sandbox');
    const thaw = await freezeLaptop(s.laptop, s.host);
    next.open();
    await s.untilStandby(`is ${last}`, ({ agentState }) => agentState === last);
    thaw();
    await powerEvent('resume');
  }

  return { s, app, page, report, terminal, night };
}

describe.skipIf(!process.env.LAB_ELECTRON)('the morning report', () => {
  test.each(usually('claude'))(
    '%s: tells of a night with a question and an outage, and then of one that failed',
    async (agent) => {
      const { s, app, page, report, terminal, night } = await deskWithApp(agent, { follows: false });
      const faults = [{ status: 529 }];
      s.model.fault = ({ key, offersTools }) => (key === SAVED_KEYS[agent] && offersTools ? faults.shift() : undefined);
      await terminal.enter(UNATTENDED[agent].command);
      await night(
        'one',
        [
          askChoices(agent, [DATABASE]),
          { shell: 'printf "let a = 1;\\nlet b = 2;\\n" > count.js && git add -A && git commit -qm "Count items"' },
          { say: SUMMARY },
        ],
        'done',
      );
      await report.getByText('1 commit').waitFor();
      expect(await report.innerText()).toMatch(
        /shop finished.*Moved to box on .*\d:\d\d.*went to sleep.*The cart counts now\. <img src=x>.*Which database\?.*overloaded.*1 commit, 1 file \+2 −0.*Cost ~?\$0\.\d\d/s,
      );
      expect(await report.locator('strong').innerText()).toBe('counts');
      await app.trayShows('^While you were away: shop finished · 1 commit, 1 file, \\+2 −0 · ');
      expect((await page.locator('body').innerText()) + read(s.laptop.dataFolder, 'lidhop.log')).not.toMatch(
        /\bheld\b/i,
      );
      await audit(page, 'report');

      await pressByKeyboard(report.getByRole('button', { name: /^Timeline of/ }));
      await page.getByText('Count items').waitFor();
      expect(await page.getByRole('list', { name: 'Timeline' }).innerText()).toMatch(/sleep.*Which database/s);
      await audit(page, 'timeline');
      await page.getByRole('tab', { name: 'Timeline' }).press('ArrowLeft');
      await region(page, 'Diff').locator('.hljs-keyword').first().waitFor();
      await audit(page, 'changes');

      await button(page, 'Overview').click();
      await page.reload();
      await pressByKeyboard(button(report, 'Bring back'));
      await pressByKeyboard(button(page.getByRole('dialog'), 'Bring back'));
      await page.getByText('shop is home').waitFor();
      const resume = await page.getByRole('dialog').locator('pre').innerText();
      await page.keyboard.press('Enter');
      await report.getByText('finished, and is home').waitFor();
      expect([await button(page, 'Bring back').count(), read(s.repo, 'count.js')]).toEqual([
        0,
        'let a = 1;\nlet b = 2;\n',
      ]);
      await pressByKeyboard(button(report, 'Dismiss this report'));
      await gone(report);

      // The second night, the API refuses the agent for good. It is resumed from the report.
      await terminal.enter(`clear; ${resume}`);
      s.model.fault = ({ key, offersTools }) =>
        key === SAVED_KEYS[agent] && offersTools && s.standbyHas('second.txt') ? { status: 400 } : undefined;
      await night('two', [{ shell: 'touch second.txt' }, { say: 'The second task is done.' }], 'failed');
      await report.getByText('shop failed').waitFor();
      await audit(page, 'report-failed');
      s.model.fault = () => undefined;
      await pressByKeyboard(button(report, 'Resume'));
      await report.getByText('The second task is done.').waitFor();
      await button(report, 'Bring back').click();
      await button(page.getByRole('dialog'), 'Bring back').click();
      await until('the work is home', () => has(s.repo, 'second.txt'));
    },
    300_000,
  );

  test.runIf(IS_THOROUGH).each(AGENTS)(
    '%s: stays when a terminal has brought the work home, and its sandbox is the next standby',
    async (agent) => {
      const { s, page, report, terminal, night } = await deskWithApp(agent, { follows: true });
      await terminal.enter(UNATTENDED[agent].command);
      for (const [name, lines] of [
        ['one', 1],
        ['two', 2],
      ]) {
        await night(name, [{ shell: `seq ${lines} > ${name}.txt` }, { say: `Night ${name} is over.` }], 'done');
        await terminal.until('the work is home', () => has(s.repo, `${name}.txt`));
        await terminal.untilAgentIsOpen(agent, `Night ${name} is over.`);
        await report.getByText(`Night ${name} is over.`).waitFor();
        await report.getByText('shop finished, and is home').waitFor();
        await report.getByText(`1 file +${lines} −0`).waitFor();
      }
      s.model.scripts.day = [{ shell: 'touch day; sleep 300' }];
      await terminal.enter('Go on script:day');
      await page.getByText('protected', { exact: true }).waitFor();
      await audit(page, 'report-home');
      expect([await report.innerText(), await button(page, 'Bring back').count()]).toEqual([
        expect.stringMatching(/is home.*Night two is over.*\+2/s),
        0,
      ]);
      await pressByKeyboard(button(report, 'Done'));
      await gone(report);
    },
    300_000,
  );
});
