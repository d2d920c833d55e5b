import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  addNotifyTarget,
  listNotifyTargets,
  listSandboxes,
  removeHost,
  removeNotifyTarget,
  testNotifyTargets,
} from '../../electron/engine';
import { clipBytes } from '../../electron/notify/message';
import { cleanAccessToken, cleanAddress, warningsAbout } from '../../electron/notify/target-input';
import { WEBHOOK_BODIES } from '../../electron/notify/webhook';
import { FakeHost } from './support/host.mjs';
import { FakeLaptop } from './support/laptop.mjs';
import { FakeLink } from './support/link.mjs';
import { FakeTime } from './support/time.mjs';

describe('addresses', () => {
  test.each([
    ['ntfy', ' "https://ntfy.example.com/agents/"\r\n', 'ntfy', 'https://ntfy.example.com/agents'],
    ['ntfy', '\ufeffntfy.sh/my_topic', 'ntfy', 'https://ntfy.sh/my_topic'],
    ['ntfy', 'ntfy://ntfy.sh/my-topic', 'ntfy', 'https://ntfy.sh/my-topic'],
    ['ntfy', 'http://127.0.0.1:8080/push/agents', 'ntfy', 'http://127.0.0.1:8080/push/agents'],
    ['webhook', '<https://hooks.slack.com/services/T0/B0/x>', 'slack', 'https://hooks.slack.com/services/T0/B0/x'],
    [
      'webhook',
      'https://discord.com/api/webhooks/1/x?thread_id=2',
      'discord',
      'https://discord.com/api/webhooks/1/x?thread_id=2',
    ],
    [
      'webhook',
      'https://canary.discordapp.com/api/webhooks/1/x/slack',
      'slack',
      'https://canary.discordapp.com/api/webhooks/1/x/slack',
    ],
    ['webhook', 'https://hooks.slack.com.example.com/x', 'webhook', 'https://hooks.slack.com.example.com/x'],
  ])('%s %j', (kind, pasted, service, url) => {
    expect(cleanAddress(kind, pasted)).toEqual({ service, url });
  });

  test('a URL with no topic gets a long random one', () => {
    const urls = ['', 'https://ntfy.sh', 'ntfy.sh/'].map((pasted) => cleanAddress('ntfy', pasted).url);
    for (const url of urls) expect(url).toMatch(/^https:\/\/ntfy\.sh\/lidhop-[0-9a-f]{32}$/);
    expect(new Set(urls).size).toBe(3);
  });

  test.each([
    ['ntfy', 'SECRET'],
    ['ntfy', 'https://me:SECRET@ntfy.sh/a'],
    ['ntfy', 'https://ntfy.sh/SECRET.topic'],
    ['ntfy', `https://ntfy.sh/SECRET${'a'.repeat(64)}`],
    ['ntfy', 'https://hooks.slack.com/services/T0/B0/SECRET'],
    ['webhook', ''],
    ['webhook', 'file:///SECRET'],
    ['webhook', 'https://example.com/SECRET\nX-Header: 1'],
    ['webhook', `https://example.com/${'SECRET'.repeat(1000)}`],
  ])('%s refuses %j, and does not repeat it', (kind, pasted) => {
    const refusal = { code: 'usage', message: expect.not.stringContaining('SECRET') };
    expect(() => cleanAddress(kind, pasted)).toThrow(expect.objectContaining(refusal));
  });

  test('a token is taken as it is pasted, and a model’s key is not', () => {
    expect(cleanAccessToken('\ufeffBearer tk_abc\r\n')).toBe('tk_abc');
    for (const pasted of ['', 'two words', 'sk-ant-api03-x']) expect(() => cleanAccessToken(pasted)).toThrow();
  });

  test('a short open topic and plain HTTP are warned of', () => {
    const warnings = (url, token = null) => warningsAbout({ service: 'ntfy', url, token }).join();
    expect(warnings('http://ntfy.example.com/agents')).toMatch(/not HTTPS.*topic is short/);
    expect([warnings('https://ntfy.sh/agents', 'tk_a'), warnings(cleanAddress('ntfy', '').url)]).toEqual(['', '']);
  });
});

describe('shapes', () => {
  const message = { title: 'shop: done', body: '<!channel> & <@U1> [click](https://example.com) @everyone\n# Big' };

  test('Slack gets escaped text, with no markup or previews', () => {
    expect(WEBHOOK_BODIES.slack(message)).toEqual({
      text: 'shop: done\n&lt;!channel&gt; &amp; &lt;@U1&gt; [click](https://example.com) @everyone\n# Big',
      mrkdwn: false,
      unfurl_links: false,
      unfurl_media: false,
    });
  });

  test('Discord gets escaped text within its limit, which may mention nobody', () => {
    expect(WEBHOOK_BODIES.discord(message)).toEqual({
      content: '**shop: done**\n\\<!channel\\> & \\<@U1\\> \\[click\\](https://example.com) @everyone\n\\# Big',
      allowed_mentions: { parse: [] },
      flags: 4,
    });
    expect(WEBHOOK_BODIES.discord({ ...message, body: '*'.repeat(1500) }).content).toHaveLength(2000);
  });

  test('text is cut between characters', () => {
    expect([clipBytes('a😀😀', 8), clipBytes('a😀', 5)]).toEqual(['a😀…', 'a😀']);
  });
});

describe('the hosts', () => {
  const TOPIC = { kind: 'ntfy', url: 'http://ntfy.test/a-topic-that-is-long-enough', titlesOnly: false };

  async function world(hostSettings) {
    const time = new FakeTime();
    const host = new FakeHost(time.newClock());
    const link = new FakeLink(host);
    const laptop = await FakeLaptop.create(time, link, hostSettings);
    const folder = join(host.folder, 'notify');
    const onHost = () =>
      statSync(folder, { throwIfNoEntry: false }) ? readdirSync(folder).map((name) => join(folder, name)) : [];
    return { host, link, laptop, onHost, run: (useCase, ...args) => laptop.run((engine) => useCase(engine, ...args)) };
  }

  test('get a target as it is added, send its test, and lose it as it is removed', async () => {
    const { host, laptop, onHost, run } = await world();
    await run(addNotifyTarget, TOPIC);
    await run(addNotifyTarget, { ...TOPIC, readToken: () => 'tk_secret' });
    expect(await listNotifyTargets(laptop.home)).toEqual([
      {
        name: 'ntfy',
        kind: 'ntfy',
        service: 'ntfy',
        server: 'http://ntfy.test',
        hasToken: true,
        titlesOnly: false,
        storage: 'file',
      },
    ]);
    expect(onHost().map((file) => statSync(file).mode & 0o077)).toEqual([
      process.platform === 'win32' ? expect.anything() : 0,
    ]);
    expect(await run(testNotifyTargets, {})).toMatchObject([
      { host: 'server', checks: [{ name: 'ntfy', status: 'ok' }] },
    ]);
    expect(host.services.messages).toMatchObject([
      { title: 'Lidhop: a test from server', headers: { authorization: 'Bearer tk_secret' } },
    ]);
    host.services.fault = { status: 403 };
    expect((await run(testNotifyTargets, {}))[0].checks).toMatchObject([
      { status: 'fail', detail: 'ntfy.test answered 403.' },
    ]);
    await expect(run(removeNotifyTarget, 'slack')).rejects.toMatchObject({ code: 'no_notify_target' });
    await run(removeNotifyTarget, TOPIC.url);
    expect(onHost()).toEqual([]);
  });

  test('that were out of reach catch up when they are next listed, and forget it when they are removed', async () => {
    const { link, onHost, run } = await world();
    link.goSilent();
    expect((await run(addNotifyTarget, TOPIC)).warnings.at(-1)).toMatch(/^server goes on as before/);
    link.restore();
    await run(listSandboxes);
    expect(onHost()).toHaveLength(1);
    await run(removeHost, 'server', false);
    expect(onHost()).toEqual([]);
  });

  test('that don’t isolate are never given a URL', async () => {
    const { onHost, run } = await world({ isolation: 'none' });
    expect((await run(addNotifyTarget, TOPIC)).warnings.at(-1)).toMatch(/^server sends no notifications/);
    await run(listSandboxes);
    expect(onHost()).toEqual([]);
  });
});
