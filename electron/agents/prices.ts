import { calcPrice, extractUsage, findProvider, type Provider, type Usage } from '@pydantic/genai-prices';
import type { Price } from '../../shared/cost';
import type { ModelApi } from './model-apis';

export interface Charge {
  usd: number;
  estimated: boolean;
}

/** The agents' default models, at their list prices of December 2026. Used only until the table has them. */
const NEWER_THAN_TABLE: Record<string, Price> = {
  'claude-opus-5-6': { input: 4, output: 20, cacheRead: 0.2, cacheWrite: 5 },
  'gpt-6.2-astra': { input: 8, output: 40, cacheRead: 0.4, cacheWrite: 10 },
  'gpt-6.3-astra': { input: 8, output: 40, cacheRead: 0.4, cacheWrite: 10 },
};

function providerOf(api: ModelApi): Provider {
  const provider = findProvider({ providerId: api.provider });
  if (!provider) throw new Error(`The price table has no provider ${api.provider}.`);
  return provider;
}

/** The table throws on counts that contradict each other. That must never make a call free. */
function listPrice(api: ModelApi, model: string, usage: Usage): number | undefined {
  for (const counts of [usage, { input_tokens: usage.input_tokens, output_tokens: usage.output_tokens }]) {
    try {
      return calcPrice(counts, model, { providerId: api.provider })?.total_price;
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

function knownPrice(api: ModelApi, model: string, usage: Usage, own: Record<string, Price>): number | undefined {
  const from = (prices: Record<string, Price>): number | undefined => {
    const price = Object.hasOwn(prices, model) ? prices[model] : undefined;
    return price && ownPrice(price, usage);
  };
  // The table lists a few models without a price, which reads as 0.
  return from(own) ?? (listPrice(api, model, usage) || from(NEWER_THAN_TABLE));
}

export function hasKnownPrice(api: ModelApi, model: string, own: Record<string, Price>): boolean {
  return knownPrice(api, model, { input_tokens: 1000, output_tokens: 1000 }, own) !== undefined;
}

/** The counts in a vendor's usage report, or undefined if it isn't one. */
export function readUsage(api: ModelApi, model: string, report: unknown): Usage | undefined {
  try {
    return extractUsage(providerOf(api), { model, usage: report }, api.usageFlavor).usage;
  } catch {
    return undefined;
  }
}

/** The user's own price, else the table's, else that of the vendor's dearest model. */
export function chargeFor(api: ModelApi, model: string, usage: Usage, own: Record<string, Price>): Charge {
  const usd = knownPrice(api, model, usage, own);
  if (usd !== undefined) return { usd, estimated: false };
  const onSale = providerOf(api).models.filter((known) => !known.deprecated);
  return { usd: Math.max(...onSale.map((known) => listPrice(api, known.id, usage) ?? 0)), estimated: true };
}
