import { type AgentName, providerNameFor } from '../../shared/model/agents';
import type { ModelProviderName } from '../../shared/model/model-providers';
import { anthropic } from './anthropic/provider';
import { openai } from './openai/provider';
import type { ModelProvider } from './provider';

export const MODEL_PROVIDERS: Record<ModelProviderName, ModelProvider> = { anthropic, openai };

/** The provider that serves a session, given its spec, or the key that is saved for an agent. */
export const providerFor = (subject: { agent: AgentName }): ModelProvider => MODEL_PROVIDERS[providerNameFor(subject)];
