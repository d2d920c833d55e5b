import type { LogEntry } from '../../../shared/model/warden-state';
import { logPieces } from '../../../shared/view/log-text';
import type { CommandDefinition } from '../command';
import { flag } from '../flags';
import { print, progress } from '../terminal';

const SHOWN_OUTPUT_LINES = 12;

export const logs: CommandDefinition = {
  syntax: 'logs [id]',
  description: 'read what the agent has done',
  flags: [flag('-f, --follow', 'go on until it is no longer working')],
  examples: ['logs -f'],
  async run(context, id: string | undefined, { follow = false }: { follow?: boolean }) {
    const { readLog } = await import('../../engine');
    const entries: object[] = [];
    const onEntry = (entry: LogEntry): void => {
      if (context.wantsJson) entries.push({ ...entry, at: new Date(entry.at).toISOString() });
      else print(...logPieces(entry, SHOWN_OUTPUT_LINES));
    };
    await readLog(context.engine, await context.findSandbox(id), follow, onEntry, progress);
    context.output(entries);
  },
};
