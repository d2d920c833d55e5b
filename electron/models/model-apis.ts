import { type AgentName, AGENTS } from '../../shared/model/agents';
import type { ModelProvider } from './provider';
import { providerFor } from './registry';

/** Being replaced by `providerFor`. */
export const MODEL_APIS = Object.fromEntries(AGENTS.map((agent) => [agent, providerFor({ agent })])) as Record<
  AgentName,
  ModelProvider
>;
