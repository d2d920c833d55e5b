import type { AgentName } from '../../shared/model/agents';
import { headlessClaude } from './claude/headless';
import { headlessCodex } from './codex/headless';
import type { HeadlessAgent } from './definition';

export const HEADLESS_AGENTS: Record<AgentName, HeadlessAgent> = { claude: headlessClaude, codex: headlessCodex };
