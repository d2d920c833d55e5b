import { calcPrice, findProvider, type Provider, type Usage } from '@pydantic/genai-prices';
import type { Price } from '../../shared/model/cost';
import type { ModelApi } from './model-apis';

export interface Charge {
  usd: number;
  estimated: boolean;
}

type OwnPrices = Record<string, Price>;

/** The agents' default models, at their list prices of December 2026. Used only until the table has them. */
const NEWER_THAN_TABLE: Record<string, OwnPrices> = {
  anthropic: { 'claude-opus-5-6': { input: 4, output: 20, cacheRead: 0.2, cacheWrite: 5 } },
  openai: {
    'gpt-6.2-astra': { input: 8, output: 40, cacheRead: 0.4, cacheWrite: 10 },
    'gpt-6.3-astra': { input: 8, output: 40, cacheRead: 0.4, cacheWrite: 10 },
  },
};

/** Both vendors' list price, for every model. */
export const SEARCH_USD = 0.01;
/** OpenAI's usual surcharges, for a model or a tier that the table has no price for. */
const TIER_FACTORS: Partial<Record<string, number>> = {
  default: 1,
  auto: 1,
  scale: 1,
  flex: 0.5,
  priority: 2,
  fast: 2,
};
const UNKNOWN_TIER_FACTOR = 2;
const SOME_TOKENS = { input_tokens: 1000, output_tokens: 1000 };

export function providerOf(api: ModelApi): Provider {
  const provider = findProvider({ providerId: api.provider });
  if (!provider) throw new Error(`The price table has no provider ${api.provider}.`);
  return provider;
}

/** The table throws on counts that contradict each other. That must never make a call free. */
function listPrice(api: ModelApi, model: string, usage: Usage, tier?: string): number | undefined {
  const options = { providerId: api.provider, ...(tier && { priceContext: { service_tier: tier } }) };
  for (const counts of [usage, { input_tokens: usage.input_tokens, output_tokens: usage.output_tokens }]) {
    try {
      return calcPrice(counts, model, options)?.total_price;
    } catch {
      continue;
    }
  }
  return undefined;
}

function ownPrice(price: Price, usage: Usage): number {
  const {
    input_tokens: input = 0,
    output_tokens: output = 0,
    cache_read_tokens: read = 0,
    cache_write_tokens: written = 0,
  } = usage;
  // Anthropic's one-hour cache costs twice the input price to write.
  const forAnHour = Math.min(written, usage.cache_write_1h_tokens ?? 0);
  const cached =
    read * (price.cacheRead ?? price.input) +
    (written - forAnHour) * (price.cacheWrite ?? price.input) +
    forAnHour * 2 * price.input;
  return (Math.max(0, input - read - written) * price.input + cached + output * price.output) / 1e6;
}

const priceIn = (prices: OwnPrices = {}, model: string): Price | undefined =>
  Object.hasOwn(prices, model) ? prices[model] : undefined;

/** The table lists a few models without a price, which reads as 0. */
const isListed = (api: ModelApi, model: string): boolean => Boolean(listPrice(api, model, SOME_TOKENS));

const isPriced = (api: ModelApi, model: string): boolean =>
  isListed(api, model) || priceIn(NEWER_THAN_TABLE[api.provider], model) !== undefined;

/** `us.anthropic.claude-opus-5-20260101-v1:0` is `claude-opus-5`. */
const bareName = (model: string): string =>
  model
    .toLowerCase()
    .replace(/^.*?(?=claude-|gpt-)|^.*\//, '')
    .replace(/\[.*\]$|(?:-v\d+)?:.*$/, '')
    .replace(/[-@](?:\d{8}|\d{4}-\d\d-\d\d|latest)$/, '');

/** `gpt-6.2-sol` is of the family `gpt sol`, at version 6.2. */
function familyOf(model: string): { family: string; version: number } {
  const parts = bareName(model).split(/[-.]/);
  const [major = 0, minor = 0] = parts.filter((part) => /^\d+$/.test(part)).map(Number);
  return { family: parts.filter((part) => !/^\d+$/.test(part)).join(' '), version: major * 1000 + minor };
}

/** The model whose price is charged: this one, else the newest priced one of its family, else `fallback`. */
export function pricedModel(api: ModelApi, model: string, own: OwnPrices, fallback = api.defaultModel): string {
  if (priceIn(own, model) || isPriced(api, model)) return model;
  if (isPriced(api, bareName(model))) return bareName(model);
  const { family } = familyOf(model);
  const known = [...providerOf(api).models.map(({ id }) => id), ...Object.keys(NEWER_THAN_TABLE[api.provider] ?? {})];
  const relatives = known.filter((id) => familyOf(id).family === family && isPriced(api, id));
  return relatives.sort((a, b) => familyOf(b).version - familyOf(a).version)[0] ?? fallback;
}

export interface TokenUse {
  model: string;
  usage: Usage;
  /** OpenAI's service tier. */
  tier?: string;
  /** In place of the agent's default model, for one that has no priced relative. */
  fallback?: string;
}

/** At the user's own price if there is one, else at the list price. */
export function chargeFor(
  api: ModelApi,
  { model, usage, tier = 'default', fallback }: TokenUse,
  own: OwnPrices,
): Charge {
  const priced = pricedModel(api, model, own, fallback);
  const factor = Object.hasOwn(TIER_FACTORS, tier) ? TIER_FACTORS[tier] : undefined;
  const estimated = priced !== model || factor === undefined;
  const given = priceIn(own, priced) ?? (isListed(api, priced) ? undefined : NEWER_THAN_TABLE[api.provider]?.[priced]);
  const usual = given ? ownPrice(given, usage) : (listPrice(api, priced, usage) ?? 0);
  // The table answers with the usual price for a tier that it doesn't know.
  const atTier = given || factor === 1 ? usual : (listPrice(api, priced, usage, tier) ?? usual);
  return { usd: atTier === usual ? usual * (factor ?? UNKNOWN_TIER_FACTOR) : atTier, estimated };
}
