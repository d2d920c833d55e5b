import type { AgentName } from '../../shared/model/agents';
import { claude } from './claude/agent';
import { codex } from './codex/agent';
import type { AgentDefinition } from './definition';

export const AGENT_DEFINITIONS: Record<AgentName, AgentDefinition> = { claude, codex };

const definitions = Object.values(AGENT_DEFINITIONS);

// These are for code that must allow for every agent, whichever one the session has.
export const SESSION_VARIABLES = definitions.map(({ sessionVariable }) => sessionVariable);
export const LOGIN_FILES = definitions.flatMap(({ loginFiles }) => loginFiles);
export const WORKTREE_FOLDERS = definitions.flatMap(({ worktreeFolder }) => worktreeFolder ?? []);
/** Such as `@openai`. An agent's package finds its binaries in other packages of the same scope. */
export const NPM_SCOPES = definitions.flatMap(({ npmPackage }) => /^@[^/]+/.exec(npmPackage.name)?.[0] ?? []);
