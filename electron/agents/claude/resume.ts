import type { SessionResume } from '../session-import';
import { requireUuid } from '../uuid';
import { launchLimitsOf, limitFlags } from './launch-limits';

export const claudeResume: SessionResume = {
  resumeCommandNamesFolder: false,
  resumeCommand: ({ id }, permissions) => [
    'claude',
    '--resume',
    requireUuid(id),
    ...limitFlags(launchLimitsOf(permissions)),
  ],
};
