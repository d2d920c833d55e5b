import type { AgentName } from '../../shared/spec';
import type { LocalAgent } from './adapter';
import { localClaude } from './claude/local';
import { localCodex } from './codex/local';

export const LOCAL_AGENTS: Record<AgentName, LocalAgent> = { claude: localClaude, codex: localCodex };
