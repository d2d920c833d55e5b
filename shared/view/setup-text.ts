// How the parts of an agent's set-up are named, to the user and to the agent.
import type { SetupGap, SetupItem, SetupKind } from '../model/agent-setup';

const KIND_NAMES: Record<SetupKind, string> = {
  instructions: 'instruction file',
  hook: 'hook',
  'mcp-server': 'MCP server',
  plugin: 'plugin',
  setting: 'setting',
  variable: 'variable',
  flag: 'flag',
  folder: 'folder',
  'git-hook': 'git hook',
  tool: 'program',
};

export const nameOfItem = ({ kind, name }: SetupItem): string => `the ${KIND_NAMES[kind]} ${name}`;

export const gapWithReason = (gap: SetupGap): string => `${nameOfItem(gap)} (${gap.reason})`;

export const describeGap = (gap: SetupGap): string =>
  `The ${KIND_NAMES[gap.kind]} ${gap.name} won’t be there: ${gap.reason}.${gap.fix ? ` ${gap.fix}` : ''}`;

/** Sessions of one agent share most of their set-up. */
export const distinctItems = <Item extends SetupItem>(items: readonly Item[]): Item[] => [
  ...new Map(items.map((item) => [nameOfItem(item), item])).values(),
];
