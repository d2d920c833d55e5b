import { hasCode, LidhopError, messageOf } from '../../../shared/model/errors';
import { type Host, LOCAL } from '../../../shared/model/host';
import { findHost, readHosts } from '../../store/hosts';

/** A host that is out of reach or full. Any other failure would meet the user on the next host too, or is theirs to mend. */
export const isWorthPassingOn = (error: unknown): boolean =>
  hasCode(error, 'host_unreachable', 'host_full', 'quota_reached', 'rate_limited');

export interface HostChoice {
  host?: string;
  /** The hosts to try after it. By default those that the user has listed, and none after a host that they named. */
  fallback?: string[];
  /** The hosts that have failed this handoff already, and why. */
  passedOver?: ReadonlyMap<string, string>;
}

async function fallbackFor(home: string, { host, fallback }: HostChoice): Promise<string[]> {
  const list = await readHosts(home);
  const names = fallback ?? (host === undefined ? list.fallback : []);
  const isThere = (name: string): boolean => name === LOCAL || list.hosts.some((known) => known.name === name);
  return names.filter((name) => isThere(name) && name !== (host ?? list.default));
}

/** The hosts that this handoff may still go to, in order. */
export async function hostsToTry(home: string, wish: HostChoice): Promise<[Host, ...Host[]]> {
  const hosts = await Promise.all([wish.host, ...(await fallbackFor(home, wish))].map((name) => findHost(home, name)));
  const [first, ...rest] = hosts.filter(({ name }) => !wish.passedOver?.has(name));
  if (!first) throw new LidhopError('no_host', 'Every host has been passed over.', 'Run `lidhop doctor`.');
  return [first, ...rest];
}

/** Tries each host in turn. `attempt` gets the wish with those that were passed over so far. */
export async function passingOn<Wish extends HostChoice, T>(
  home: string,
  wish: Wish,
  attempt: (wish: Wish) => Promise<T>,
  canPassOn: () => boolean = () => true,
): Promise<T> {
  const passedOver = new Map(wish.passedOver);
  for (;;) {
    try {
      return await attempt({ ...wish, passedOver });
    } catch (error) {
      const [failed, next] =
        isWorthPassingOn(error) && canPassOn() ? await hostsToTry(home, { ...wish, passedOver }) : [];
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
