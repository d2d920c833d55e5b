import type { OutgoingHttpHeaders } from 'node:http';
import type { Price } from '../../shared/model/cost';
import type { ModelProviderName } from '../../shared/model/model-providers';
import type { HttpRequest } from '../system/http';
import type { Row } from '../system/json-rows';

/** What a billed call is for, which decides how it is priced. */
export type CallKind = 'conversation' | 'search' | 'image';

/** A billed call, as far as its request tells. */
export interface BilledCall {
  kind: CallKind;
  model: string;
  requestBytes: number;
  /** The class of service that it asks for, such as a faster one at a higher price. */
  tier?: string;
}

/** What a call's answer has said of the cost so far. */
export interface UsageReport {
  model?: string;
  tier?: string;
  /** In the vendor's own format. */
  usage?: Row;
  /** The searches that the answer lists among its items. */
  searches?: number;
}

export interface ProviderKeys {
  /** Begins all of the vendor's API keys. */
  prefix: string;
  /** Matches no other vendor's or gateway's keys. */
  distinctive: RegExp;
  /** Matches the token of a subscription, which is never accepted as a key. */
  subscriptionToken?: RegExp;
  /** The request header in which the vendor's clients send their key. */
  header: string;
  /** The headers that authorise a request. `isGateway` is whether it goes to another address than the vendor's own. */
  authorize(secret: string, isGateway: boolean): Record<string, string>;
}

export interface ProviderRoutes {
  /** The only requests that get the real key, as `METHOD path`. The rest of a vendor's API can spend unmetered. */
  billed: Partial<Record<CallKind, RegExp>>;
  free: RegExp;
  /** A path that needs a valid key and costs nothing. */
  freePath: string;
  /** For an API that says these in the path, and not in the body. */
  callInPath?(path: string): { model: string; isStream: boolean };
  /** Where a sandbox's request for `path` really goes. */
  upstreamPath?(path: string): string;
  /** The cheapest call that needs credit. */
  smallestCall(model: string): { path: string; body: object };
}

/** Where an answer, whole or streamed, reports what it used. */
export interface AnswerFormat {
  /** The field under which a stream's events hold the answer so far. */
  envelope: string;
  /** The types of the events that end a complete stream. */
  lastEvents: string[];
  /** The type of the answer's items that each stand for one web search. */
  searchItem?: string;
  isAwsStream?: boolean;
}

/** How one call is charged, apart from the price of its tokens. */
export interface CallTerms {
  /** The tier whose token prices apply. */
  tier?: string;
  /** Multiplies the cost of the tokens. */
  factor: number;
  searches: number;
  /** Usage reports of the call's steps, which may each name a model. They are charged if they come to more. */
  steps: unknown[];
}

export interface ProviderPricing {
  /** The price library's name for the format of the usage reports, and of those that differ for a kind of call. */
  usageFlavors: Partial<Record<CallKind, string>> & { conversation: string };
  /** What the vendor's model names begin with, after any prefix that a gateway adds. */
  modelPrefix: string;
  /** List prices that are used only until the price table has the model. */
  newerThanTable: Record<string, Price>;
  /** Whose price an unknown image model is charged at. */
  defaultImageModel?: string;
  searchUsd: number;
  /** The field in which a request names its tier. */
  tierField: string;
  /** Each tier's usual multiple of the standard price, for a model or a tier that the table has no price for. */
  tierFactors: Partial<Record<string, number>>;
  termsOf(call: BilledCall, report: UsageReport): CallTerms;
}

/** Keeps the items that were encrypted for another account out of one sandbox's requests. */
export interface ForeignItemFilter {
  /** Returns whether the API refused the request for items that were not known yet, so that it is worth another try. */
  learnFrom(request: Buffer, errorBody: string): boolean;
  removeFrom(request: Buffer): Buffer;
}

/** Everything that Lidhop knows about one vendor's model API. */
export interface ModelProvider {
  name: ModelProviderName;
  defaultBaseUrl: string;
  /** What a base URL usually ends in, a gateway's too. */
  basePath: string;
  /** What a base URL must not end in, since the vendor's clients add it. */
  addedPath: RegExp;
  /** The model that a key is tried with, and whose price an unknown model is charged at. */
  defaultModel: string;
  keys: ProviderKeys;
  routes: ProviderRoutes;
  answers: AnswerFormat;
  pricing: ProviderPricing;
  /** In place of `keys.authorize`, for a credential that is not sent as it is. Returns the headers to add. */
  sign?(secret: string, request: HttpRequest & { url: URL }): Promise<OutgoingHttpHeaders>;
  /** What else `sign` has to reach. */
  signInUrl?: string;
  /** Whether the agent gets past this passing fault by itself, so that the proxy must not hold the call. */
  isLeftToAgent?(call: BilledCall, status: number | null): boolean;
  /** For an API that encrypts parts of a conversation for one account. */
  createForeignItemFilter?(): ForeignItemFilter;
}

/** The platform's sign-in has refused the credential, so no call was made. */
export class CredentialRefused extends Error {}

/** Undefined unless `route`, as `METHOD path`, is billed. */
export function kindOfCall({ routes }: ModelProvider, route: string): CallKind | undefined {
  return (Object.keys(routes.billed) as CallKind[]).find((kind) => routes.billed[kind]?.test(route));
}
