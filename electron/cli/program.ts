import { type Command, Option } from 'commander';
import type { Context } from './context';
import { EXAMPLES } from './examples';
import { promptText, repeatable, returnOptions, withHandoffFlags, withHostFlags } from './flags';

type Action = (context: Context, ...args: never[]) => Promise<void>;

/** Run by an agent or a shell, not by the user. */
const UNHEARD = ['mcp', 'move', '__complete'];
const HIDDEN = ['move', '__complete'];

/** Declares every command. Each one's code is loaded only when it runs. */
export function defineCommands(program: Command, wantsJson: boolean): void {
  const define = (parent: Command, usage: string, description: string, load: () => Promise<Action>): Command => {
    const hidden = HIDDEN.includes(usage.split(' ')[0] ?? '');
    const command = parent.command(usage, { hidden }).description(description).option('--json', 'print one JSON value');
    return command.action(async (...args: unknown[]) => {
      const [{ Context }, action] = await Promise.all([import('./context'), load()]);
      const context = new Context(wantsJson, command.opts().acceptHostKey === true);
      const name = command.name();
      await context.run(name, !UNHEARD.includes(name), () => action(context, ...(args as never[])));
    });
  };
  const command = define.bind(null, program);
  program.option('--json', 'print one JSON value').enablePositionalOptions();

  const handoff = command(
    'handoff',
    'move this repo’s agent session into a sandbox',
    async () => (await import('./commands/handoff')).handoff,
  )
    .option('--agent <name>', 'claude or codex')
    .option('--session <id>', 'this session, or the one whose id starts like this')
    .option('--prompt <text>', 'the agent’s next instruction', promptText);
  withHandoffFlags(handoff).option('--back', 'the same as `lidhop back`');
  for (const option of returnOptions()) handoff.addOption(option.hideHelp());

  const back = command(
    'back [id]',
    'bring the work and the conversation home',
    async () => (await import('./commands/back')).back,
  );
  for (const option of returnOptions()) back.addOption(option);
  back.option('--dry-run', 'show what would change, and leave the agent working').option('-y, --yes', 'don’t ask');

  command(
    'undo',
    'put the repo back as it was before the last return',
    async () => (await import('./commands/undo')).undo,
  )
    .option('--to <entry>', 'as it was before this entry of `lidhop history`')
    .option('-y, --yes', 'don’t ask');
  command(
    'history',
    'list this repo’s returns and undos of the last 30 days',
    async () => (await import('./commands/undo')).history,
  );
  withHandoffFlags(
    command(
      'run <agent>',
      'start a new session in a sandbox, from this repo',
      async () => (await import('./commands/handoff')).run,
    ).requiredOption('--prompt <text>', 'the task', promptText),
  );

  withHandoffFlags(
    command(
      'rehearse [command...]',
      'try this repo in a sandbox without moving anything, and say what would be missing',
      async () => (await import('./commands/rehearse')).rehearse,
    )
      .usage('[options] [-- <command...>]')
      .option('--agent <name>', 'claude or codex')
      .option('--session <id>', 'this session, or the one whose id starts like this')
      .addOption(new Option('--prompt <text>').hideHelp()),
  );

  const look = (): Promise<typeof import('./commands/status')> => import('./commands/status');
  command('ls', 'list sandboxes', async () => (await look()).ls);
  command('status [id]', 'show a sandbox’s state, cost and deadline', async () => (await look()).status);
  command('logs [id]', 'read what the agent has done', async () => (await look()).logs).option(
    '-f, --follow',
    'go on until it is no longer working',
  );
  command(
    'attach [id]',
    'take the agent’s own terminal UI; Ctrl-] detaches',
    async () => (await import('./commands/attach')).attach,
  ).option('--shell', 'a shell in the sandbox instead');
  command('wait [id]', 'block until the agent is no longer working', async () => (await look()).wait);

  command(
    'exec [args...]',
    'run a command in the sandbox’s repo folder',
    async () => (await import('./commands/exec')).exec,
  ).usage('[id] -- <command...>');
  command(
    'cp <source> <destination>',
    'copy files or folders; one side is ID:PATH',
    async () => (await import('./commands/cp')).cp,
  );

  const control = (): Promise<typeof import('./commands/control')> => import('./commands/control');
  command('send [id]', 'give the agent its next instruction', async () => (await control()).send)
    .requiredOption('--prompt <text>', 'the instruction', promptText)
    .option('-y, --yes', 'recover a lost sandbox without asking');
  command('extend [id]', 'move the deadline, or change the budget', async () => (await control()).extend)
    .option('--by <duration>', 'add this much time')
    .option('--budget <usd>', 'the new total, or "none"');
  command('network [id]', 'change what a sandbox can reach', async () => (await control()).network)
    .option('--network <policy>', 'open, allowlist or none')
    .option('--allow <host[:port]>', 'add a host, or @registries; repeats', repeatable)
    .option('--remove <host[:port]>', 'take an allowed host away; repeats', repeatable);
  command(
    'pause [id]',
    'freeze a sandbox’s processes, its meter and its deadline',
    async () => (await control()).pause,
  );
  command('resume [id]', 'thaw a paused sandbox, or continue in a stopped one', async () => (await control()).resume);
  command('stop [id]', 'end the agent and stop the sandbox, keeping its files', async () => (await control()).stop);
  command('recover [id]', 'continue a lost sandbox’s session in a fresh one', async () => (await control()).recover)
    .option('--host <name>', 'on another host')
    .option('--prompt <text>', 'the agent’s next instruction', promptText)
    .option('-y, --yes', 'don’t ask');
  command('rm [id]', 'remove a sandbox whose work has come home', async () => (await control()).rm).option(
    '--force',
    'even if it has not',
  );

  const auto = define.bind(null, program.command('auto').description('hand off by itself when the lid closes'));
  const autos = (): Promise<typeof import('./commands/auto')> => import('./commands/auto');
  withHandoffFlags(
    auto('on', 'turn it on for this repo and its worktrees, or change its terms', async () => (await autos()).on),
    '10h',
  )
    .option('--agent <name>', 'preview this agent’s session; every agent’s is guarded')
    .option('--session <id>', 'preview this session')
    .option('--prompt <text>', 'the instruction that the agent gets when it has moved', promptText)
    .option(
      '--takeover <when>',
      'silence (default): also when the laptop is not heard from; sleep: only when it says so',
    )
    .option('--auto-return', 'bring finished work home by itself, if the repo is unchanged');
  auto('off', 'turn it off, and remove the standby', async () => (await autos()).off).option('-y, --yes', 'don’t ask');
  auto('status', 'say whether the lid can be closed', async () => (await autos()).status);
  const guard = (): Promise<typeof import('./commands/guard')> => import('./commands/guard');
  command('guard', 'run the guard in the foreground, in place of the app', async () => (await guard()).guard)
    .option('--lease <duration>', 'how long the laptop may be silent before a sandbox takes over (default 3m)')
    .addOption(new Option('--stand-in').hideHelp());
  command('keep [id]', 'go on working here, and stop the sandbox’s agent', async () => (await guard()).keep).option(
    '-y, --yes',
    'don’t ask',
  );

  const host = define.bind(null, program.command('host').description('the places where sandboxes run'));
  const hosts = (): Promise<typeof import('./commands/host')> => import('./commands/host');
  withHostFlags(
    host(
      'add <name> [destination]',
      'check a server, a container engine or a cloud account, and save it',
      async () => (await hosts()).add,
    ),
  );
  withHostFlags(
    host('edit <name> [destination]', 'change what is given, and keep the rest', async () => (await hosts()).edit),
  ).option('--no-keep-keys', 'stop that, and delete the keys that it has kept');
  host('login <name>', 'replace an E2B host’s key, read as for `key set`', async () => (await hosts()).login);
  host(
    'fallback [names...]',
    'show or choose where a handoff goes when the default host is unreachable or full',
    async () => (await hosts()).fallback,
  ).option('--none', 'nowhere');
  host('ls', 'list hosts', async () => (await hosts()).ls);
  host('rm <name>', 'forget a host', async () => (await hosts()).rm).option(
    '--force',
    'even if work there has not come home',
  );
  host('default [name]', 'show or choose the default host', async () => (await hosts()).setDefault);
  host(
    'setup [name]',
    'install the agent CLIs on a host, without root, and fetch its image',
    async () => (await hosts()).setup,
  ).option('--agent <name>', 'only claude, or only codex');

  const key = define.bind(null, program.command('key').description('the API keys that sandboxes run on'));
  const keys = (): Promise<typeof import('./commands/key')> => import('./commands/key');
  key('set <agent>', 'check and save a key, read from a prompt or standard input', async () => (await keys()).set)
    .option('--base-url <url>', 'the model API, as seen from the host')
    .option('--header <name:value>', 'one that a gateway or a workspace needs; repeats', repeatable);
  key('ls', 'list which keys are saved', async () => (await keys()).ls);
  key('rm <agent>', 'delete a key', async () => (await keys()).rm);

  const mcp = define.bind(
    null,
    command(
      'mcp',
      'the MCP server, through which an agent hands itself off',
      async () => (await import('../mcp/server')).serve,
    ).enablePositionalOptions(),
  );
  const mcps = (): Promise<typeof import('./commands/mcp')> => import('./commands/mcp');
  mcp('install', 'register it with Claude Code and Codex', async () => (await mcps()).install);
  mcp('allow', 'let agents in this repo hand themselves off', async () => (await mcps()).allow)
    .option('--host <name>', 'to this host, instead of the default one')
    .option('-y, --yes', 'don’t ask');
  mcp('move', '', async () => (await mcps()).move);

  command(
    'ui',
    'serve the app’s window to a browser, and run the guard',
    async () => (await import('./commands/ui')).ui,
  )
    .option('--port <number>', 'the port on loopback (default: any free one)')
    .option('--no-open', 'only print the address');
  command(
    'doctor',
    'check this computer and each host, and print the fixes',
    async () => (await import('./commands/doctor')).doctor,
  )
    .option('--lid', 'a guided test of what this laptop does when its lid closes')
    .option('--report', 'print versions, checks and the log for a bug report, with secrets removed');
  const completion = (): Promise<typeof import('./completion')> => import('./completion');
  command('completion <shell>', 'print the completions for bash, zsh or fish', async () => (await completion()).script);
  command('__complete [words...]', '', async () => (await completion()).complete);
  command(
    'uninstall',
    'remove the hooks, MCP entries, keys and this computer’s sandboxes',
    async () => (await import('./commands/uninstall')).uninstall,
  ).option('-y, --yes', 'don’t ask');

  for (const each of [program, ...program.commands]) {
    const lines = EXAMPLES[each.name()]?.map((example) => `  lidhop ${example}`);
    if (lines) each.addHelpText('after', `\nExamples:\n${lines.join('\n')}`);
  }
}
