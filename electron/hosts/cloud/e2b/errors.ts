import { AuthenticationError, RateLimitError, SandboxError } from 'e2b';
import { LidhopError, messageOf } from '../../../../shared/model/errors';
import { HOUR } from '../../../../shared/text/quantities';
import { providerError, type ProviderFault } from '../provider-errors';

function faultOf(error: unknown): ProviderFault {
  const message = messageOf(error);
  const status = (error instanceof SandboxError && error.statusCode) || Number(/^(\d{3}):/.exec(message)?.[1]);
  if (error instanceof AuthenticationError || status === 403) return 'not_signed_in';
  // The API has one status for quotas and rate limits.
  if (error instanceof RateLimitError)
    return /concurrent|maximum number/i.test(message) ? 'quota_reached' : 'rate_limited';
  if (status === 402) return 'quota_reached';
  const isRefusal =
    status < 500 || /^(?:Build|Template|InvalidArgument|SandboxNotFound)Error$/.test((error as Error).name);
  return isRefusal && !(status >= 500) ? 'provider_refused' : 'host_unreachable';
}

/** "Not found" never becomes `sandbox_lost` here: only a listing shows that a VM is gone. */
export function e2bError(error: unknown, host: string): LidhopError {
  if (error instanceof LidhopError) return error;
  const cause = error instanceof Error && error.cause ? ` (${messageOf(error.cause)})` : '';
  return providerError(
    'e2b',
    faultOf(error),
    messageOf(error) + cause,
    `Save a working key with \`lidhop host login ${host}\`.`,
  );
}

/** The plan's time ceiling, which the API tells only in its complaint about a longer timeout. */
export function ceilingIn(error: unknown): number | undefined {
  const hours = /timeout cannot be greater than (\d+) hour/i.exec(messageOf(error))?.[1];
  return hours === undefined ? undefined : Number(hours) * HOUR;
}
