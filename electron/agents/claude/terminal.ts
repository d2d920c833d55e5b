import type { AgentTerminal } from '../agent-terminal';
import { hasFlag } from './launch-flags';
import { liveClaudes } from './live';

export const claudeTerminal: AgentTerminal = {
  uiProcesses: async ({ home, id }) =>
    (await liveClaudes(home)).filter((live) => live.id === id && !live.isBackground).map((live) => live.process),
  restoresTerminal: true,
  isHeadless: (args) => hasFlag(args, '-p') || hasFlag(args, '--print'),
  continuesLatest: (args) => hasFlag(args, '-c') || hasFlag(args, '--continue'),
};
