import type { AgentDefinition } from '../definition';
import { sessionFormatOf } from '../transcript';
import { transcriptImport } from '../transcript-import';
import { codexFormat } from './format';
import { codexImportRules } from './import';
import { codexOnLaptop } from './laptop';
import { codexLogin } from './login';
import { codexRehearsal } from './rehearsal';
import { codexResume } from './resume';
import { codexInSandbox } from './sandbox';
import { codexTerminal } from './terminal';

export const codex: AgentDefinition = {
  npmPackage: { name: '@openai/codex' },
  sessionVariable: 'CODEX_THREAD_ID',
  loginFiles: ['auth.json'],
  repoFiles: { all: /(?:^|\/)\.codex\/(?!worktrees\/)/, settings: /\.codex\/[^/]+\.(?:json|toml)$/ },
  rehearsal: codexRehearsal,
  login: codexLogin,
  ...sessionFormatOf(codexFormat),
  ...transcriptImport(codexImportRules),
  ...codexResume,
  ...codexOnLaptop,
  ...codexTerminal,
  ...codexInSandbox,
};
