import { expect, test } from 'vitest';
import { E2B_KEY } from '../doubles/cloud/e2b.mjs';
import { startDouble } from '../helpers/clouds.mjs';
import { gate, read, scene, until } from '../helpers/index.mjs';
import { audit, button, openApp } from '../helpers/window.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

test.skipIf(!IS_THOROUGH || !process.env.LAB_ELECTRON)(
  'in the app, a cloud is added, states its most cost, and has its VM stopped as soon as the agent finishes',
  async () => {
    const s = await scene();
    const cloud = await startDouble(s, 'e2b');
    cloud.image.ports.push(Number(new URL(s.model.url).port));
    const next = gate();
    await s.startWorking('claude', [{ shell: 'echo work > work.txt', hold: next.promise }, { say: 'Done.' }]);
    const { page } = await openApp(s.laptop);

    await button(page, 'Settings').click();
    await button(page, 'Add another host').click();
    await page.getByLabel('Where').selectOption('e2b');
    await page.getByText('has not been run against the live E2B service').waitFor();
    await page.getByLabel('E2B API key').fill(E2B_KEY);
    await audit(page, 'add-cloud');
    await button(page, 'Check and add').click();
    const row = page.getByRole('listitem', { name: 'Host e2b' });
    // The form's closing moves the row, which could take the checkbox from under the click.
    await button(page, 'Add another host').waitFor();
    await row.getByRole('checkbox').click();
    await row.getByText('fallback 1').waitFor();
    await audit(page, 'cloud-host');
    const overlapping = await page.evaluate(() =>
      Promise.all([
        globalThis.lidhop.call('checkHost', { name: 'e2b' }),
        globalThis.lidhop.call('setFallback', { name: 'e2b', isOn: false }),
      ]),
    );
    expect(overlapping.map(({ error }) => error)).toEqual([undefined, undefined]);
    await row.getByText('fallback 1').waitFor({ state: 'detached' });

    await button(page, 'Overview').click();
    await button(page, 'Hand off').click();
    await page.getByLabel('Host', { exact: true }).selectOption('e2b');
    await page.getByText('It can cost $10.18 at most, up to $0.18 of it for compute.').waitFor();
    await page.getByLabel('Size').selectOption('large');
    await page.getByText('The VM costs $0.66 an hour').waitFor();
    await audit(page, 'cloud-handoff');
    await button(page.getByRole('dialog'), 'Hand off').click();
    await until('the agent is in the VM', () => s.remoteRequests().length > 0);
    await page.getByRole('dialog').waitFor({ state: 'detached' });

    next.open();
    const [vm] = cloud.live;
    await until('the app has stopped the VM', () => vm.status === 'stopped');

    await page.getByRole('tab', { name: 'Details' }).click();
    await page.getByText('stopped, and not billed').waitFor();
    await audit(page, 'cloud-details');
    expect([vm.cpus, vm.starts]).toEqual([8, 1]);

    // The last checkpoint was fetched first.
    await s.json(['back', '--offline', '--yes']);
    expect([read(s.repo, 'work.txt'), vm.starts]).toEqual(['work\n', 1]);
  },
);
