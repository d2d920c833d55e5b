import type { AgentName } from '../../shared/model/agents';
import { localClaude } from './claude/local';
import { localCodex } from './codex/local';
import type { LocalAgent } from './definition';

export const LOCAL_AGENTS: Record<AgentName, LocalAgent> = { claude: localClaude, codex: localCodex };
