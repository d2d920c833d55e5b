// Being replaced by registry.ts.
import type { AgentName, Permissions } from '../../shared/model/agents';
import type { Row } from '../system/json-rows';
import type { Bytes } from '../system/run';
import { modeOf } from './claude/facts';
import { claudeImportRules } from './claude/import';
import { worktreeRows } from './claude/worktree';
import { codexImportRules } from './codex/import';
import { laptopSettings } from './codex/permissions';
import type { AgentDefinition, ReturnedWorktree, ReturningSession, SessionFacts, SessionPlace } from './definition';
import { AGENT_DEFINITIONS } from './registry';
import type { ImportRules } from './transcript-import';

interface Earlier extends AgentDefinition, ImportRules {
  isSessionId(id: string): boolean;
  facts(place: SessionPlace, transcript: string | undefined, earlier?: Permissions): Promise<SessionFacts>;
  restoreSettingsRow(place: SessionPlace, permissions: Permissions, lastRow: Row | undefined): Row;
  worktreeRows?(
    place: SessionPlace,
    sides: { handedOff: Bytes; returned: Bytes; worktrees: ReturnedWorktree[] },
  ): Promise<Row[]>;
}

const { claude, codex } = AGENT_DEFINITIONS;

export const LOCAL_AGENTS: Record<AgentName, Earlier> = {
  claude: {
    ...claudeImportRules,
    ...claude,
    facts: (place, _, earlier) => claude.readFacts(place, earlier),
    restoreSettingsRow: ({ id }, permissions) => ({
      type: 'permission-mode',
      permissionMode: modeOf(permissions),
      sessionId: id,
    }),
    worktreeRows: (place, { handedOff, returned, worktrees }) =>
      worktreeRows(
        {
          place,
          worktrees,
          handedOff: { read: () => handedOff },
          remote: { read: () => returned },
        } as unknown as ReturningSession,
        '',
      ),
  },
  codex: {
    ...codexImportRules,
    ...codex,
    facts: (place, _, earlier) => codex.readFacts(place, earlier),
    restoreSettingsRow: ({ id, cwd }, permissions, lastRow) => ({
      timestamp: new Date().toISOString(),
      ...(typeof lastRow?.ordinal === 'number' ? { ordinal: lastRow.ordinal + 1 } : {}),
      type: 'event_msg',
      payload: { type: 'thread_settings_applied', thread_id: id, thread_settings: laptopSettings(permissions, cwd) },
    }),
  },
};
