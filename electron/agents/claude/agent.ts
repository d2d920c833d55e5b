import type { AgentDefinition } from '../definition';
import { sessionFormatOf } from '../transcript';
import { transcriptImport } from '../transcript-import';
import { claudeFormat } from './format';
import { claudeImportRules } from './import';
import { claudeOnLaptop } from './laptop';
import { claudeLogin } from './login';
import { claudePlatformOf } from './platform';
import { claudeRehearsal } from './rehearsal';
import { claudeResume } from './resume';
import { claudeInSandbox } from './sandbox';
import { claudeTerminal } from './terminal';

export const claude: AgentDefinition = {
  // Without its install script, Claude Code's launcher is only an error message.
  npmPackage: { name: '@anthropic-ai/claude-code', installScript: 'install.cjs' },
  sessionVariable: 'CLAUDE_CODE_SESSION_ID',
  loginFiles: ['.credentials.json', '.claude.json'],
  // For `claude -w` and the EnterWorktree tool.
  worktreeFolder: '.claude/worktrees',
  repoFiles: {
    all: /(?:^|\/)(?:\.claude\/(?!worktrees\/)|\.mcp\.json$)/,
    settings: /\.claude\/[^/]+\.(?:json|toml)$/,
  },
  accountSwitchNote: 'If the session began on another account, it goes on under this key (--allow-account-switch).',
  rehearsal: claudeRehearsal,
  login: claudeLogin,
  platformOf: claudePlatformOf,
  ...sessionFormatOf(claudeFormat),
  ...transcriptImport(claudeImportRules),
  ...claudeResume,
  ...claudeOnLaptop,
  ...claudeTerminal,
  ...claudeInSandbox,
};
