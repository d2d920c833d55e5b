import { expect, test } from 'vitest';
import { planStandby } from '../../electron/guard/open-standby';
import { readConsents } from '../../electron/store/consents';
import { FakeHost } from './support/host.mjs';
import { FakeLaptop } from './support/laptop.mjs';
import { FakeLink } from './support/link.mjs';
import { FakeTime } from './support/time.mjs';

test('no standby is planned for a session that has ended since it was listed', async () => {
  const time = new FakeTime();
  const laptop = await FakeLaptop.create(time, new FakeLink(new FakeHost(time.newClock())));
  const id = await laptop.agent.open(laptop.repo);
  await laptop.turnAutoOn();
  const [consent] = await readConsents(laptop.home);
  const listed = { ...laptop.agent.sessions[0], repo: laptop.repo };
  const plan = () => laptop.run((engine) => planStandby(engine, listed, consent, { host: consent.host }));

  expect((await plan()).spec.sessionId).toBe(id);
  laptop.agent.close(id);
  await expect(plan()).rejects.toMatchObject({ code: 'no_session' });
});
