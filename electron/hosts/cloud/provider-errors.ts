import { type ProviderName, PROVIDERS } from '../../../shared/model/cloud-providers';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import { SECOND } from '../../../shared/text/quantities';
import { type Clock, sleep } from '../../system/clock';

const FAULTS = {
  not_signed_in: 'does not accept this sign-in',
  quota_reached: 'has no room for another VM',
  rate_limited: 'is limiting requests',
  host_unreachable: 'can’t be reached',
  provider_refused: 'refused',
};
export type ProviderFault = keyof typeof FAULTS;

export function providerError(
  provider: ProviderName,
  fault: ProviderFault,
  message: string,
  signInHint: string,
): LidhopError {
  const hints: Partial<Record<ProviderFault, string>> = {
    not_signed_in: signInHint,
    host_unreachable: 'Try again later. Work there is safe.',
  };
  return new LidhopError(
    fault,
    `${PROVIDERS[provider].title} ${FAULTS[fault]}: ${message.trim().slice(-600)}`,
    hints[fault],
  );
}

const PAUSES_MS = [SECOND / 4, SECOND];

async function retrying<T>(clock: Clock, faults: ProviderFault[], work: () => Promise<T>): Promise<T> {
  for (const pauseMs of PAUSES_MS) {
    try {
      return await work();
    } catch (error) {
      if (!hasCode(error, ...faults)) throw error;
    }
    await sleep(clock, pauseMs);
  }
  return work();
}

/** Retries a request that does no harm if it is carried out twice. */
export const repeatable = <T>(clock: Clock, work: () => Promise<T>): Promise<T> =>
  retrying(clock, ['rate_limited', 'host_unreachable'], work);

/** Retries only a request that was turned away. If the answer was lost, the request may have made a VM. */
export const atMostOnce = <T>(clock: Clock, work: () => Promise<T>): Promise<T> =>
  retrying(clock, ['rate_limited'], work);
