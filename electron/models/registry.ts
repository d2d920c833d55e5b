import { type AgentName, providerNameFor } from '../../shared/model/agents';
import type { ModelKey } from '../../shared/model/credential';
import type { ModelProviderName } from '../../shared/model/model-providers';
import type { PlatformName } from '../../shared/model/payment';
import { anthropic } from './anthropic/provider';
import { bedrock } from './bedrock/provider';
import { openai } from './openai/provider';
import type { ModelProvider } from './provider';
import { vertex } from './vertex/provider';

export const MODEL_PROVIDERS: Record<ModelProviderName, ModelProvider> = { anthropic, openai };

type Account = NonNullable<ModelKey['platform']>;
const PLATFORM_PROVIDERS: Record<PlatformName, (account: Account) => ModelProvider> = { bedrock, vertex };

/** The provider that serves an agent, with a key that may be for a platform. */
export const providerFor = ({ agent, platform }: { agent: AgentName; platform?: Account }): ModelProvider =>
  platform ? PLATFORM_PROVIDERS[platform.name](platform) : MODEL_PROVIDERS[providerNameFor({ agent })];
