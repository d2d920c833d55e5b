import { extractUsage, type Usage } from '@pydantic/genai-prices';
import type { Price } from '../../shared/model/cost';
import { listAt, numberAt, type Row, textAt } from '../system/json-rows';
import type { CallKind, ModelApi } from './model-apis';
import { type Charge, chargeFor, providerOf, SEARCH_USD } from './prices';

/** A billed call, as far as its request tells. */
export interface BilledCall {
  kind: CallKind;
  model: string;
  requestBytes: number;
  tier?: string;
  /** Anthropic's fast mode. */
  isFast: boolean;
}

/** What its answer has said of the cost so far. */
export interface UsageReport {
  model?: string;
  tier?: string;
  usage?: Row;
  /** OpenAI lists its searches among the answer's items, not in the usage. */
  searches?: number;
}

const BYTES_PER_TOKEN = 4;
const FAST_MODE_FACTOR = 2;
const US_ONLY_FACTOR = 1.1;
const IMAGE_MODEL = 'gpt-image-2';
/** About one large picture. A request's size says nothing here, since it holds whole files. */
const IMAGE_TOKENS = { input_tokens: 2000, output_tokens: 8000 };
/** More than nearly any answer has. */
const LONG_ANSWER_TOKENS = 32_000;

/** Quotes inside the conversation's text are escaped, so only a real field matches. */
function fieldIn(body: Buffer, name: string): string | undefined {
  const at = body.indexOf(`"${name}"`);
  return at < 0 ? undefined : /^"\w+" *: *"([^"]{1,200})"/.exec(body.toString('utf8', at, at + 300))?.[1];
}

export function billedCallOf(kind: CallKind, body: Buffer): BilledCall {
  return {
    kind,
    model: fieldIn(body, 'model') ?? '',
    requestBytes: body.length,
    tier: fieldIn(body, 'service_tier'),
    isFast: fieldIn(body, 'speed') === 'fast',
  };
}

/** The token counts in a vendor's usage report, or undefined if it isn't one. */
function tokensIn(api: ModelApi, { kind }: BilledCall, report: unknown): Usage | undefined {
  try {
    const flavor = kind === 'image' ? 'images' : api.usageFlavor;
    const { usage } = extractUsage(providerOf(api), { model: '', usage: report }, flavor);
    return Object.fromEntries(Object.entries(usage).filter(([name]) => name !== 'web_searches'));
  } catch {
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

/** Without a usage report, it is estimated from the request and `assumedOutput` tokens of answer. */
export function costOfCall(
  api: ModelApi,
  call: BilledCall,
  report: UsageReport,
  own: Record<string, Price>,
  assumedOutput = 0,
): Charge {
  const { model = call.model, usage: reported } = report;
  // Anthropic's tiers are paid for in advance, and change no call's price.
  const tier = api.provider === 'openai' ? (report.tier ?? call.tier) : undefined;
  const fallback = call.kind === 'image' ? IMAGE_MODEL : undefined;
  const charge = (usage: Usage, by = model): Charge => chargeFor(api, { model: by, usage, tier, fallback }, own);

  const counted = tokensIn(api, call, reported);
  const whole = charge(counted ?? assumedTokens(call, assumedOutput));
  // Advisor, compaction and fallback tokens are only in the iterations, which hold the usual ones as well.
  const iterations = sum(
    listAt(reported, 'iterations').flatMap((step) => {
      const usage = tokensIn(api, call, step);
      return usage ? charge(usage, textAt(step, 'model')) : [];
    }),
  );
  const tokens = iterations.usd > whole.usd ? iterations : whole;
  const isFast = (textAt(reported, 'speed') ?? (call.isFast ? 'fast' : '')) === 'fast';
  const factor = (isFast ? FAST_MODE_FACTOR : 1) * (textAt(reported, 'inference_geo') === 'us' ? US_ONLY_FACTOR : 1);
  const searches =
    call.kind === 'search' ? 1 : (numberAt(reported, 'server_tool_use', 'web_search_requests') ?? report.searches ?? 0);
  return { usd: tokens.usd * factor + searches * SEARCH_USD, estimated: tokens.estimated || !counted };
}

/** What a call costs with nothing cached and a long answer. */
export const highCostOfCall = (api: ModelApi, call: BilledCall, own: Record<string, Price>): number =>
  costOfCall(api, call, {}, own, LONG_ANSWER_TOKENS).usd;
