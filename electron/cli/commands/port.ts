import type { LidhopError } from '../../../shared/model/errors';
import type { ListeningPort } from '../../../shared/model/ports';
import { plainLine } from '../../../shared/text/plain-text';
import type { CommandDefinition } from '../command';
import { interrupted } from '../foreground';
import { print, printNote, printTable, warn } from '../terminal';

/** A browser retries, and one page can fail a hundred requests for the same reason. */
const REPEAT_WARNING_MS = 30_000;

function showPorts(id: string, ports: ListeningPort[]): void {
  if (ports.length === 0) return print(`Nothing listens in ${id}.`);
  printTable([['PORT', 'PROGRAM'], ...ports.map(({ port, program }) => [String(port), plainLine(program)])]);
  print(['dim', `Reach one with \`lidhop port ${id} PORT\`.`]);
}

export const port: CommandDefinition = {
  syntax: 'port [id] [port]',
  usage: '[id] [remote[:local]]',
  description: 'reach a server in the sandbox from this computer, or list the ports that listen',
  examples: ['port', 'port 3000', 'port calm-otter 5432:15432'],
  async run(context, first: string | undefined, second: string | undefined) {
    const { forwardPort, listPorts } = await import('../../engine');
    const { parsePortPair } = await import('../../../shared/model/ports');
    // A sandbox's id begins with a letter.
    const [id, typed] = second === undefined && /^[\d:]/.test(first ?? '') ? [undefined, first] : [first, second];
    const pair = typed === undefined ? undefined : parsePortPair(typed);
    const sandbox = await context.findSandbox(id);
    const listening = await listPorts(sandbox);
    if (!pair) return context.output(listening, () => showPorts(sandbox.record.id, listening));

    let last = { message: '', at: 0 };
    const forward = await forwardPort(sandbox, pair, ({ message, hint }: LidhopError) => {
      if (message === last.message && Date.now() - last.at < REPEAT_WARNING_MS) return;
      last = { message, at: Date.now() };
      warn(plainLine(`${message} ${hint}`));
    });
    const ended = interrupted();
    const { remotePort, localPort, url } = forward;
    context.output({ id: sandbox.record.id, remotePort, localPort, url }, () => print(url));
    printNote(`That is port ${remotePort} of ${sandbox.record.id}. Ctrl-C ends it.`);
    if (!listening.some(({ port: open }) => open === remotePort)) warn('Nothing listens there yet.');
    await ended;
    forward.close();
  },
};
