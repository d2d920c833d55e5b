import { extractUsage, type Usage } from '@pydantic/genai-prices';
import type { Price } from '../../shared/model/cost';
import { logIgnored } from '../system/debug-log';
import { textAt } from '../system/json-rows';
import { type Charge, chargeFor, priceTableOf } from './prices';
import type { BilledCall, CallKind, ModelProvider, UsageReport } from './provider';

const BYTES_PER_TOKEN = 4;
/** About one large image. A request's size says nothing here, since it holds whole files. */
const IMAGE_TOKENS = { input_tokens: 2000, output_tokens: 8000 };
/** More than nearly any answer has. */
const LONG_ANSWER_TOKENS = 32_000;

/** Quotes inside the conversation's text are escaped, so only a real field matches. */
function fieldIn(body: Buffer, name: string): string | undefined {
  const at = body.indexOf(`"${name}"`);
  return at < 0 ? undefined : /^"\w+" *: *"([^"]{1,200})"/.exec(body.toString('utf8', at, at + 300))?.[1];
}

export function billedCallOf({ pricing, routes }: ModelProvider, kind: CallKind, body: Buffer, path = ''): BilledCall {
  return {
    kind,
    model: routes.callInPath?.(path).model ?? fieldIn(body, 'model') ?? '',
    requestBytes: body.length,
    tier: fieldIn(body, pricing.tierField),
  };
}

/** The token counts in a vendor's usage report, or undefined if it isn't one. */
function tokensIn(provider: ModelProvider, { kind }: BilledCall, report: unknown): Usage | undefined {
  if (report === undefined) return undefined;
  const { usageFlavors } = provider.pricing;
  const flavor = usageFlavors[kind] ?? usageFlavors.conversation;
  try {
    const { usage } = extractUsage(priceTableOf(provider), { model: '', usage: report }, flavor);
    return Object.fromEntries(Object.entries(usage).filter(([name]) => name !== 'web_searches'));
  } catch (error) {
    logIgnored('read a model call’s usage, so its cost is estimated')(error);
    return undefined;
  }
}

function assumedTokens({ kind, requestBytes }: BilledCall, output: number): Usage {
  if (kind === 'image') return IMAGE_TOKENS;
  if (kind === 'search') return { input_tokens: 0, output_tokens: 0 };
  return { input_tokens: Math.ceil(requestBytes / BYTES_PER_TOKEN), output_tokens: output };
}

const sum = (charges: Charge[]): Charge => ({
  usd: charges.reduce((total, { usd }) => total + usd, 0),
  estimated: charges.some(({ estimated }) => estimated),
});

/** Without a usage report, the cost is estimated from the request and `assumedOutput` tokens of answer. */
export function costOfCall(
  provider: ModelProvider,
  call: BilledCall,
  report: UsageReport,
  userPrices: Record<string, Price>,
  assumedOutput = 0,
): Charge {
  const { model = call.model, usage: reported } = report;
  const { pricing } = provider;
  const { tier, factor, searches, steps } = pricing.termsOf(call, report);
  const fallback = call.kind === 'image' ? pricing.defaultImageModel : undefined;
  const charge = (usage: Usage, usedModel = model): Charge =>
    chargeFor(provider, { model: usedModel, usage, tier, fallback }, userPrices);

  const counted = tokensIn(provider, call, reported);
  const asWhole = charge(counted ?? assumedTokens(call, assumedOutput));
  const byStep = sum(
    steps.flatMap((step) => {
      const usage = tokensIn(provider, call, step);
      return usage ? charge(usage, textAt(step, 'model')) : [];
    }),
  );
  const tokens = byStep.usd > asWhole.usd ? byStep : asWhole;
  const searchesUsd = (call.kind === 'search' ? 1 : searches) * pricing.searchUsd;
  return { usd: tokens.usd * factor + searchesUsd, estimated: tokens.estimated || !counted };
}

/** What a call costs with nothing cached and a long answer. */
export const highCostOfCall = (provider: ModelProvider, call: BilledCall, userPrices: Record<string, Price>): number =>
  costOfCall(provider, call, {}, userPrices, LONG_ANSWER_TOKENS).usd;
