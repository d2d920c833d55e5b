import { LidhopError } from '../../../shared/model/errors';
import type { NotifyTargetView } from '../../../shared/model/notify';
import type { CommandDefinition } from '../command';
import type { Context } from '../context';
import { flag } from '../flags';
import { askYesNo, canAsk } from '../questions';
import { showChecks } from '../show/lists';
import { showTopic } from '../show/ntfy-topic';
import { print, printTable, progress, warn } from '../terminal';

async function sendTests(context: Context, only: { name?: string; host?: string }): Promise<void> {
  const { testNotifyTargets } = await import('../../engine');
  progress('Sending a test');
  const hosts = await testNotifyTargets(context.engine, only);
  const checks = hosts.flatMap((host) => host.checks);
  const ok = checks.every(({ status }) => status !== 'fail');
  context.output({ ok, hosts }, () => {
    for (const { host, checks: results } of hosts) {
      print(['bold', `From ${host ?? 'this computer, since no server can send it yet'}`]);
      showChecks(results);
    }
  });
  if (!ok) process.exitCode = 1;
}

const add: CommandDefinition = {
  syntax: 'add <kind> [url]',
  description:
    'add an ntfy topic, which is a random one if the URL names none, or a webhook, such as Slack’s or Discord’s',
  usage: 'ntfy|webhook [url] [options]',
  flags: [
    flag('--token', 'read an access token from a prompt or standard input'),
    flag('--titles-only', 'send nothing that the agent wrote'),
  ],
  async run(context, typedKind: string, url: string | undefined, flags: { token?: boolean; titlesOnly?: boolean }) {
    const { addNotifyTarget } = await import('../../engine');
    const { describeWhatIsSent, NOTIFY_KINDS } = await import('../../../shared/model/notify');
    const { readKey } = await import('../secret-input');
    const kind = NOTIFY_KINDS.find((known) => known === typedKind.toLowerCase());
    // What was typed is not repeated: it may be the URL.
    if (!kind)
      throw new LidhopError('usage', 'Name the kind first: ntfy or webhook.', 'Slack and Discord are webhooks.');
    const added = await addNotifyTarget(context.engine, {
      kind,
      url: url ?? (kind === 'webhook' ? await readKey('The webhook’s URL') : ''),
      titlesOnly: flags.titlesOnly ?? false,
      readToken: flags.token ? () => readKey('Access token') : undefined,
    });
    for (const warning of added.warnings) warn(warning);
    context.output(added, () => print(`Added ${added.name}, at ${added.server}.`));
    if (context.wantsJson) return;
    print(describeWhatIsSent(added.titlesOnly), added.titlesOnly ? '' : ' --titles-only sends less.');
    if (added.url !== null) await showTopic(added.url);
    if (!canAsk()) return print('Try it with `lidhop notify test`.');
    if (await askYesNo('Send a test now?', true)) await sendTests(context, { name: added.name });
  },
};

function showTargets(targets: NotifyTargetView[]): void {
  if (targets.length === 0) return print('No notifications. `lidhop notify add ntfy` sends them to your phone.');
  const row = ({ name, server, titlesOnly, hasToken }: NotifyTargetView): string[] => [
    name,
    server,
    titlesOnly ? 'titles only' : 'everything',
    hasToken ? 'yes' : '-',
  ];
  printTable([['NAME', 'SERVER', 'SENDS', 'TOKEN'], ...targets.map(row)]);
}

const ls: CommandDefinition = {
  syntax: 'ls',
  description: 'list where notifications go',
  async run(context) {
    const { listNotifyTargets } = await import('../../engine');
    context.output(await listNotifyTargets(context.engine.home), showTargets);
  },
};

const show: CommandDefinition = {
  syntax: 'show [name]',
  description: 'show an ntfy topic and its QR code again',
  async run(context, name?: string) {
    const { ntfyTopicUrl } = await import('../../engine');
    const url = await ntfyTopicUrl(context.engine, name);
    context.output({ url });
    if (!context.wantsJson) await showTopic(url);
  },
};

const test: CommandDefinition = {
  syntax: 'test [name]',
  description: 'send a message from each host',
  flags: [flag('--host <name>', 'only from this one')],
  run: (context, name: string | undefined, { host }: { host?: string }) => sendTests(context, { name, host }),
};

const rm: CommandDefinition = {
  syntax: 'rm [name]',
  description: 'stop sending there, from running sandboxes too',
  async run(context, typed?: string) {
    const { removeNotifyTarget } = await import('../../engine');
    const removed = await removeNotifyTarget(context.engine, typed);
    for (const warning of removed.warnings) warn(warning);
    context.output({ ...removed, removed: true }, () => print(`Removed ${removed.name}.`));
  },
};

export const notify: CommandDefinition = {
  syntax: 'notify',
  description: 'where your hosts tell you of questions and results while the laptop is off',
  subcommands: [add, ls, show, test, rm],
  examples: [
    'notify add ntfy',
    'notify add ntfy https://ntfy.example.com/agents --token',
    'notify add webhook https://hooks.slack.com/services/T0/B0/secret --titles-only',
    'notify test',
  ],
};
