import { resolve } from 'node:path';
import { parse } from 'jsonc-parser';
import * as z from 'zod';
import type { Permissions } from '../../../shared/model/agents';
import { textsAt } from '../../system/json-rows';
import { readJsonText } from '../../system/json-text';
import { flagValue, hasFlag, toolsAfter } from './launch-flags';

/** How a session was restricted on its command line, which no settings file or transcript records. */
const limitsSchema = z.object({
  deny: z.array(z.string()),
  ask: z.array(z.string()),
  /** The only built-in tools that the session has. Null for the usual set. */
  tools: z.array(z.string()).nullable(),
});
export type LaunchLimits = z.infer<typeof limitsSchema>;

/** What `--restricted` takes away unless `--tools` names it. */
const RESTRICTED_TOOLS = ['Bash', 'PowerShell', 'Monitor', 'REPL', 'WebFetch'];

export const launchLimitsOf = (permissions: Permissions | undefined): LaunchLimits =>
  limitsSchema.safeParse(permissions?.launch).data ?? { deny: [], ask: [], tools: null };

export async function readLaunchLimits(words: readonly string[], cwd: string): Promise<LaunchLimits> {
  const given = flagValue(words, '--settings')?.trim();
  const settings: unknown = given && parse(given.startsWith('{') ? given : await readJsonText(resolve(cwd, given)));
  const tools = toolsAfter(words, '--tools');
  return {
    deny: [
      ...(toolsAfter(words, '--disallowedTools', '--disallowed-tools') ?? []),
      ...textsAt(settings, 'permissions', 'deny'),
      ...(hasFlag(words, '--restricted') ? RESTRICTED_TOOLS.filter((tool) => !tools?.includes(tool)) : []),
      ...(hasFlag(words, '--disable-slash-commands') ? ['Skill'] : []),
    ],
    ask: textsAt(settings, 'permissions', 'ask'),
    tools: tools && !tools.includes('default') ? tools : null,
  };
}

/** The flags are written with `=`, or they would take the arguments after them for more tools. */
export function limitFlags({ deny, tools }: LaunchLimits): string[] {
  return [
    ...(deny.length > 0 ? [`--disallowedTools=${deny.join(',')}`] : []),
    ...(tools ? [`--tools=${tools.join(',')}`] : []),
  ];
}
