import type { SessionResume } from '../session-import';
import { requireUuid } from '../uuid';
import { approvalPolicyOf, sandboxModeOf } from './permissions';

export const codexResume: SessionResume = {
  resumeCommandNamesFolder: true,
  resumeCommand: ({ id, cwd }, permissions) => [
    'codex',
    'resume',
    '-C',
    cwd,
    '-s',
    sandboxModeOf(permissions),
    '-a',
    approvalPolicyOf(permissions),
    requireUuid(id),
  ],
};
