import type { Command } from 'commander';
import { AGENTS } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { SHELLS } from '../../system/shell-profile';
import type { CommandDefinition } from '../command';
import type { Context } from '../context';
import { print } from '../terminal';

// Each script passes the words before the cursor to `lidhop __complete`, so it never goes out of date.
const SCRIPTS = {
  bash: `_lidhop() {
  local IFS=$'\\n' word
  COMPREPLY=()
  for word in $(lidhop __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD-1}" 2>/dev/null); do
    [[ $word == "\${COMP_WORDS[COMP_CWORD]}"* ]] && COMPREPLY+=("$word")
  done
}
complete -o default -F _lidhop lidhop`,
  zsh: `_lidhop() {
  compadd -- \${(f)"$(lidhop __complete -- "\${(@)words[2,CURRENT-1]}" 2>/dev/null)"} || _files
}
compdef _lidhop lidhop`,
  fish: `complete -c lidhop -f -a '(lidhop __complete -- (commandline -opc)[2..] 2>/dev/null)'
complete -c lidhop -n '__fish_seen_subcommand_from cp' -F`,
};

export const completion: CommandDefinition = {
  syntax: 'completion <shell>',
  description: 'print the completions for bash, zsh or fish',
  examples: ['completion bash'],
  async run(context, shell: string) {
    const { parseChoice } = await import('../../../shared/model/terms');
    const script = SCRIPTS[parseChoice(SHELLS, 'shell with completions', shell)];
    context.output({ script }, () => print(script));
  },
};

/** The values that an argument or a flag of this name can take. */
async function valuesFor({ engine }: Context, name: string): Promise<readonly string[]> {
  const { listHosts, listSandboxIds } = await import('../../engine');
  if (name === 'id') return listSandboxIds(engine);
  if (['host', 'name', 'names'].includes(name)) return (await listHosts(engine)).map((host) => host.name);
  const fixedValues: Record<string, readonly string[]> = {
    agent: AGENTS,
    size: (await import('../../../shared/model/spec')).SIZE_NAMES,
    network: (await import('../../../shared/model/network-policy')).NETWORK_MODES,
    takeover: (await import('../../../shared/model/terms')).TAKEOVERS,
    shell: SHELLS,
    isolation: (await import('../../../shared/model/host')).machineIsolationSchema.options,
    provider: (await import('../../../shared/model/cloud-providers')).providerSchema.options,
  };
  return fixedValues[name] ?? [];
}

/** What the scripts call. It prints every word that may follow `words`, and the shell picks those that match. */
export const complete: CommandDefinition = {
  syntax: '__complete [words...]',
  description: '',
  isHidden: true,
  isRunByProgram: true,
  async run(context, words: string[], _flags: object, self: Command) {
    if (!self.parent) throw new LidhopError('usage', 'A command is needed.');
    let command = self.parent;
    for (const word of words) command = command.commands.find((child) => child.name() === word) ?? command;
    const help = command.createHelp();
    const flagAwaitingValue = command.options.find(({ long, required }) => required && long === words.at(-1));
    // As a flag, `id` is an instruction's, and no sandbox's.
    if (flagAwaitingValue?.name() === 'id') return;
    const candidates = flagAwaitingValue
      ? await valuesFor(context, flagAwaitingValue.name())
      : [
          ...help.visibleCommands(command).map((child) => child.name()),
          ...(await valuesFor(context, command.registeredArguments[0]?.name() ?? '')),
          ...help.visibleOptions(command).flatMap(({ long }) => long ?? []),
        ];
    for (const candidate of candidates) print(candidate);
  },
};
