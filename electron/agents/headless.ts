import type { AgentName } from '../../shared/spec';
import type { HeadlessAgent } from './adapter';
import { headlessClaude } from './claude/headless';
import { headlessCodex } from './codex/headless';

export const HEADLESS_AGENTS: Record<AgentName, HeadlessAgent> = { claude: headlessClaude, codex: headlessCodex };
