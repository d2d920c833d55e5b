import { calcPrice, findProvider, type Provider, type Usage } from '@pydantic/genai-prices';
import type { Price } from '../../shared/model/cost';
import { logIgnored } from '../system/debug-log';
import type { ModelProvider } from './provider';

export interface Charge {
  usd: number;
  estimated: boolean;
}

type PricesByModel = Record<string, Price>;

/** A tier that neither the table nor the provider knows is taken for an expensive one. */
const UNKNOWN_TIER_FACTOR = 2;
const SOME_TOKENS = { input_tokens: 1000, output_tokens: 1000 };

export function priceTableOf({ name }: ModelProvider): Provider {
  const table = findProvider({ providerId: name });
  if (!table) throw new Error(`The price table has no provider ${name}.`);
  return table;
}

/** The table throws on counts that contradict each other. That must never make a call free. */
function listPrice(provider: ModelProvider, model: string, usage: Usage, tier?: string): number | undefined {
  const options = { providerId: provider.name, ...(tier && { priceContext: { service_tier: tier } }) };
  for (const counts of [usage, { input_tokens: usage.input_tokens, output_tokens: usage.output_tokens }]) {
    try {
      return calcPrice(counts, model, options)?.total_price;
    } catch (error) {
      logIgnored('price a call’s token counts')(error);
    }
  }
  return undefined;
}

function costAtPrice(price: Price, usage: Usage): number {
  const {
    input_tokens: input = 0,
    output_tokens: output = 0,
    cache_read_tokens: read = 0,
    cache_write_tokens: written = 0,
  } = usage;
  // A one-hour cache costs twice the input price to write.
  const writtenForAnHour = Math.min(written, usage.cache_write_1h_tokens ?? 0);
  const cached =
    read * (price.cacheRead ?? price.input) +
    (written - writtenForAnHour) * (price.cacheWrite ?? price.input) +
    writtenForAnHour * 2 * price.input;
  return (Math.max(0, input - read - written) * price.input + cached + output * price.output) / 1e6;
}

const priceIn = (prices: PricesByModel, model: string): Price | undefined =>
  Object.hasOwn(prices, model) ? prices[model] : undefined;

/** The table lists a few models without a price, which reads as 0. */
const isListed = (provider: ModelProvider, model: string): boolean => Boolean(listPrice(provider, model, SOME_TOKENS));

const isPriced = (provider: ModelProvider, model: string): boolean =>
  isListed(provider, model) || priceIn(provider.pricing.newerThanTable, model) !== undefined;

/** A model's name without what gateways add to it: `us.anthropic.claude-opus-5-20260101-v1:0` is `claude-opus-5`. */
const bareName = ({ pricing }: ModelProvider, model: string): string =>
  model
    .toLowerCase()
    .replace(new RegExp(`^.*?(?=${pricing.modelPrefix})|^.*/`), '')
    .replace(/\[.*\]$|(?:-v\d+)?:.*$/, '')
    .replace(/[-@](?:\d{8}|\d{4}-\d\d-\d\d|latest)$/, '');

/** `gpt-6.2-sol` is of the series `gpt sol`, at version 6.2. */
function seriesOf(provider: ModelProvider, model: string): { series: string; version: number } {
  const parts = bareName(provider, model).split(/[-.]/);
  const [major = 0, minor = 0] = parts.filter((part) => /^\d+$/.test(part)).map(Number);
  return { series: parts.filter((part) => !/^\d+$/.test(part)).join(' '), version: major * 1000 + minor };
}

/** The model whose price is charged: this one, else the newest priced one of its series, else `fallback`. */
export function pricedModel(
  provider: ModelProvider,
  model: string,
  userPrices: PricesByModel,
  fallback = provider.defaultModel,
): string {
  if (priceIn(userPrices, model) || isPriced(provider, model)) return model;
  if (isPriced(provider, bareName(provider, model))) return bareName(provider, model);
  const { series } = seriesOf(provider, model);
  const known = [...priceTableOf(provider).models.map(({ id }) => id), ...Object.keys(provider.pricing.newerThanTable)];
  const sameSeries = known.filter((id) => seriesOf(provider, id).series === series && isPriced(provider, id));
  return sameSeries.sort((a, b) => seriesOf(provider, b).version - seriesOf(provider, a).version)[0] ?? fallback;
}

export interface TokenUse {
  model: string;
  usage: Usage;
  tier?: string;
  /** In place of the provider's default model, for a model whose series has no price at all. */
  fallback?: string;
}

/** At the user's own price if there is one, else at the list price. */
export function chargeFor(
  provider: ModelProvider,
  { model, usage, tier = 'default', fallback }: TokenUse,
  userPrices: PricesByModel,
): Charge {
  const priced = pricedModel(provider, model, userPrices, fallback);
  const { tierFactors, newerThanTable } = provider.pricing;
  const factor = Object.hasOwn(tierFactors, tier) ? tierFactors[tier] : undefined;
  const estimated = priced !== model || factor === undefined;
  const given = priceIn(userPrices, priced) ?? (isListed(provider, priced) ? undefined : newerThanTable[priced]);
  const usual = given ? costAtPrice(given, usage) : (listPrice(provider, priced, usage) ?? 0);
  // The table answers with the usual price for a tier that it doesn't know.
  const atTier = given || factor === 1 ? usual : (listPrice(provider, priced, usage, tier) ?? usual);
  return { usd: atTier === usual ? usual * (factor ?? UNKNOWN_TIER_FACTOR) : atTier, estimated };
}
