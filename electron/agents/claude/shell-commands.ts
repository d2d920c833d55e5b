import { mapLimited } from '../../system/async';
import { isAnyListening } from '../../system/listening';
import { processInfo, type ProcessInfo, processTree } from '../../system/processes';
import { commandLineOf } from '../process-words';

export interface ShellCommand {
  process: ProcessInfo;
  /** It is meant to go on running, so the agent doesn't wait for its end. */
  isServer: boolean;
}

/** Claude Code starts each command in a shell that first reads a snapshot of the user's. */
const isCommandShell = (commandLine: string): boolean => /shell-snapshots|\beval .*\bpwd -P\b/s.test(commandLine);

/** A file watcher runs for ever too. `gh` watches something that ends. */
export const isWatcher = (commandLine: string): boolean =>
  /\s--watch(?:All)?\b(?!=false)|\bnodemon\b|\btsc\b.*\s-w\b/.test(commandLine) && !/\bgh\s/.test(commandLine);

/** The shell commands that a Claude Code process is running. */
export async function shellCommandsOf({ pid }: ProcessInfo): Promise<ShellCommand[]> {
  const members = (await processTree([pid])).slice(1);
  const lines = new Map(await mapLimited(members, async (id) => [id, (await commandLineOf(id)).join(' ')] as const));
  const commands: ShellCommand[] = [];
  for (const [id, line] of lines) {
    const process = isCommandShell(line) ? await processInfo(id) : undefined;
    if (!process) continue;
    const tree = await processTree([id]);
    const isServer = tree.some((member) => isWatcher(lines.get(member) ?? '')) || (await isAnyListening(tree));
    commands.push({ process, isServer });
    // A subshell has its parent's command line.
    for (const member of tree) lines.delete(member);
  }
  return commands;
}
