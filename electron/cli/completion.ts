import type { Command } from 'commander';
import { AGENTS } from '../../shared/model/agents';
import { providerSchema } from '../../shared/model/cloud-providers';
import { LidhopError } from '../../shared/model/errors';
import { machineIsolationSchema } from '../../shared/model/host';
import { NETWORK_MODES } from '../../shared/model/network-policy';
import { SIZE_NAMES } from '../../shared/model/spec';
import { parseChoice, TAKEOVERS } from '../../shared/model/terms';
import { listHosts } from '../engine/setup/hosts';
import { allRecords } from '../store/records';
import type { Context } from './context';
import { print } from './terminal';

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
const SHELLS = ['bash', 'zsh', 'fish'] as const;

export function script(context: Context, shell: string): Promise<void> {
  const text = SCRIPTS[parseChoice(SHELLS, 'shell with completions', shell)];
  return Promise.resolve(context.output({ script: text }, () => print(text)));
}

async function valuesFor({ engine }: Context, name: string): Promise<readonly string[]> {
  if (name === 'id') return (await allRecords(engine.home)).map(({ id }) => id);
  if (['host', 'name', 'names'].includes(name)) return (await listHosts(engine)).map((host) => host.name);
  const fixed: Record<string, readonly string[]> = {
    agent: AGENTS,
    size: SIZE_NAMES,
    network: NETWORK_MODES,
    takeover: TAKEOVERS,
    shell: SHELLS,
    isolation: machineIsolationSchema.options,
    provider: providerSchema.options,
  };
  return fixed[name] ?? [];
}

export async function complete(context: Context, words: string[], _flags: object, self: Command): Promise<void> {
  if (!self.parent) throw new LidhopError('usage', 'A command is needed.');
  let command = self.parent;
  for (const word of words) command = command.commands.find((child) => child.name() === word) ?? command;
  const help = command.createHelp();
  const awaiting = command.options.find(({ long, required }) => required && long === words.at(-1));
  const offers = awaiting
    ? await valuesFor(context, awaiting.name())
    : [
        ...help.visibleCommands(command).map((child) => child.name()),
        ...(await valuesFor(context, command.registeredArguments[0]?.name() ?? '')),
        ...help.visibleOptions(command).flatMap(({ long }) => long ?? []),
      ];
  for (const offer of offers) print(offer);
}
