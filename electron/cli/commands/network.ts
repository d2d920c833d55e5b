import type { CommandDefinition } from '../command';
import { flag, repeatableFlag } from '../flags';

export const network: CommandDefinition = {
  syntax: 'network [id]',
  description: 'change what a sandbox can reach',
  flags: [
    flag('--network <policy>', 'open, allowlist or none'),
    repeatableFlag('--allow <host[:port]>', 'add a host, or @registries'),
    repeatableFlag('--remove <host[:port]>', 'take an allowed host away'),
  ],
  examples: ['network --network allowlist --allow @registries'],
  async run(context, id: string | undefined, flags: { network?: string; allow?: string[]; remove?: string[] }) {
    const { changeNetwork } = await import('../../engine');
    const { TERM_PARSERS } = await import('../../../shared/model/terms');
    const allow = flags.allow?.map(TERM_PARSERS.allow) ?? [];
    const remove = flags.remove?.map(TERM_PARSERS.allow) ?? [];
    const mode = flags.network === undefined ? undefined : TERM_PARSERS.network(flags.network);
    context.outputSandbox(await changeNetwork(context.engine, await context.findSandbox(id), { mode, allow, remove }));
  },
};
