import { homedir } from 'node:os';
import { join } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { JsonFile } from '../../system/json-edit';
import { at } from '../../system/json-rows';
import { processInfo } from '../../system/processes';
import { findProgram, outputOf } from '../../system/run';
import { MCP_NAME, type McpServer } from '../definition';
import { liveClaudes } from './live';

/** A shell or `npx` may stand between Claude Code and its server. */
const MOST_ANCESTORS = 4;

/** Running sessions rewrite .claude.json under a lock of their own, so Claude Code makes the change if it is installed. */
export async function setClaudeMcpServer(server: McpServer | null): Promise<void> {
  const path = join(process.env.CLAUDE_CONFIG_DIR || homedir(), '.claude.json');
  // Claude Code would replace a file that it can't parse.
  const file = await JsonFile.open(path);
  const runMcpCommand = async (...args: string[]): Promise<void> => {
    if ((await outputOf('claude', ['mcp', ...args, '--scope', 'user'])) === undefined)
      throw new LidhopError('bad_settings', `\`claude mcp ${args[0] ?? ''}\` could not change ${path}.`);
  };
  if (at(file.value, 'mcpServers', MCP_NAME) !== undefined) {
    if (await findProgram('claude')) {
      await runMcpCommand('remove', MCP_NAME);
    } else {
      file.set(['mcpServers', MCP_NAME], undefined);
      await file.save();
    }
  }
  if (!server) return;
  const [command, ...args] = server.command;
  await runMcpCommand('add-json', MCP_NAME, JSON.stringify({ type: 'stdio', command, args, env: server.env }));
}

/** The session id in the MCP server's environment goes stale with `/clear`, so the parent process's record is used. */
export async function claudeMcpCaller(home: string): Promise<string | undefined> {
  const live = await liveClaudes(home);
  let pid: number | undefined = process.ppid;
  for (let step = 0; pid && step < MOST_ANCESTORS; step++) {
    const session = live.find(({ process }) => process.pid === pid);
    if (session) return session.id;
    pid = (await processInfo(pid))?.parent;
  }
  return undefined;
}
