import { hasCode, LidhopError, messageOf } from '../../../shared/model/errors';
import { type Host, LOCAL } from '../../../shared/model/host';
import { findHost, type HostList, readHosts } from '../../store/hosts';

/**
 * Whether the host is unreachable or full. Any other failure would happen on the next host too, or is the user's to
 * fix.
 */
export const callsForFallback = (error: unknown): boolean =>
  hasCode(error, 'host_unreachable', 'host_full', 'quota_reached', 'rate_limited');

export interface HostChoice {
  host?: string;
  /** The hosts to try after `host`. By default those that the user has listed, and none after a host that they named. */
  fallback?: string[];
  /** The hosts that have failed this handoff already, and why. */
  passedOver?: ReadonlyMap<string, string>;
}

const isListed = ({ hosts }: HostList, name: string): boolean =>
  name === LOCAL || hosts.some((known) => known.name === name);

const namedFallbacks = (list: HostList, { host, fallback }: HostChoice): string[] =>
  fallback ?? (host === undefined ? list.fallback : []);

async function fallbackFor(home: string, choice: HostChoice): Promise<string[]> {
  const list = await readHosts(home);
  return namedFallbacks(list, choice).filter((name) => isListed(list, name) && name !== (choice.host ?? list.default));
}

/** A name may have been mistyped in hosts.json. */
export async function unknownFallbackWarnings(home: string, choice: HostChoice = {}): Promise<string[]> {
  const list = await readHosts(home);
  return namedFallbacks(list, choice)
    .filter((name) => !isListed(list, name))
    .map((name) => `The fallback host "${name}" is skipped, since there is no host of that name.`);
}

/** The hosts that this handoff may still go to, in order. */
export async function hostsToTry(home: string, choice: HostChoice): Promise<[Host, ...Host[]]> {
  const hosts = await Promise.all(
    [choice.host, ...(await fallbackFor(home, choice))].map((name) => findHost(home, name)),
  );
  const [first, ...others] = hosts.filter(({ name }) => !choice.passedOver?.has(name));
  if (!first) throw new LidhopError('no_host', 'Every host has been passed over.', 'Run `lidhop doctor`.');
  return [first, ...others];
}

/** Tries each host in turn. `attempt` gets the choice, with the hosts that have been passed over so far. */
export async function withFallback<Choice extends HostChoice, T>(
  home: string,
  choice: Choice,
  attempt: (choice: Choice) => Promise<T>,
  canPassOn: () => boolean = () => true,
): Promise<T> {
  const passedOver = new Map(choice.passedOver);
  for (;;) {
    try {
      return await attempt({ ...choice, passedOver });
    } catch (error) {
      const [failed, next] =
        callsForFallback(error) && canPassOn() ? await hostsToTry(home, { ...choice, passedOver }) : [];
      if (!failed || !next) {
        if (passedOver.size === 0 || !(error instanceof LidhopError)) throw error;
        throw new LidhopError(
          error.code,
          [error.message, ...passedOverWarnings({ passedOver })].join('\n'),
          error.hint,
        );
      }
      passedOver.set(failed.name, messageOf(error));
    }
  }
}

export const passedOverWarnings = ({ passedOver }: HostChoice): string[] =>
  Array.from(passedOver ?? [], ([name, why]) => `${name} was passed over. ${why}`);
