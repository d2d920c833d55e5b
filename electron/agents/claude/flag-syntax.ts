// Claude Code's command-line flags.
import { type Arity, withArity } from '../command-line';
import type { FlagSyntax } from '../running-flags';

/** The flags that say how the agent works, and so hold for the whole session. */
export const LASTING = {
  ...withArity(
    'none',
    `--allow-account-switch --allow-dangerously-skip-permissions --ax-screen-reader --bare --brief --chrome --no-chrome
    --disable-slash-commands --exclude-dynamic-system-prompt-sections --ide --restricted --safe-mode --strict-mcp-config
    --verbose`,
  ),
  ...withArity(
    'one',
    `--agent --agents --append-system-prompt --append-system-prompt-file --autocompact --debug-file --effort
    --fallback-model --model --plugin-dir --plugin-url --remote-control-session-name-prefix --setting-sources --settings
    --system-prompt --system-prompt-file --system-prompt-snapshot --teammate-mode`,
  ),
  ...withArity('optional', '-d --debug --prompt-suggestions --remote-control'),
  ...withArity(
    'many',
    '--add-dir --allowedTools --allowed-tools --betas --disallowedTools --disallowed-tools --mcp-config --tools',
  ),
};

export const SKIP = '--dangerously-skip-permissions';
/** The user may have changed modes since the start, so the session's last mode stands in for these. */
export const MODE_FLAGS = { ...withArity('none', SKIP), ...withArity('one', '--permission-mode') };

export const CLAUDE_SYNTAX: FlagSyntax = {
  arities: { ...LASTING, ...MODE_FLAGS },
  paths:
    '--add-dir --agents --append-system-prompt-file --mcp-config --plugin-dir --settings --system-prompt-file'.split(
      ' ',
    ),
  texts: ['--append-system-prompt', '--system-prompt'],
};

/** The flags that say how one run begins, reports or ends. */
const ONE_RUN =
  `--background --bg --cloud --continue --desktop --environment --file --fork-session --forward-subagent-text
  --from-pr --include-hook-events --include-partial-messages --input-format --json-schema --max-budget-usd --max-turns
  --name --no-session-persistence --output-format --permission-prompt-tool --permission-prompts --print
  --replay-user-messages --resume --resume-session-at --sdk-url --session-id --teleport --tmux --worktree`.split(/\s+/);

/** The syntax with the flags of `line` that this release has not heard of. Each may take the word after it. */
export function syntaxOf(line: readonly string[]): FlagSyntax {
  const names = line
    .flatMap((word) => /^--[a-z][\w-]*(?==|$)/i.exec(word) ?? [])
    .filter((name) => !ONE_RUN.includes(name));
  const unknown: Record<string, Arity> = withArity('optional', names.join(' '));
  return { ...CLAUDE_SYNTAX, arities: { ...unknown, ...CLAUDE_SYNTAX.arities } };
}
