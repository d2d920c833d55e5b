import { PROVIDERS } from '../../../shared/model/cloud-providers';
import { LidhopError } from '../../../shared/model/errors';
import { type Host, hostFacts, needsAccountKey } from '../../../shared/model/host';
import type { Check } from '../../../shared/protocol/calls';
import { findHost, readHosts } from '../../store/hosts';
import type { Engine } from '../engine';
import { checkWithKeys } from './doctor';
import { logIn, setFallback } from './hosts';

/** What `lidhop doctor` checks, for one host. */
export async function checkNamedHost(engine: Engine, name: string): Promise<Check[]> {
  return checkWithKeys(engine, await findHost(engine.home, name));
}

/** Replaces the key of a host's account. Returns why the key went into a file, if it did. */
export async function replaceAccountKey(
  engine: Engine,
  name: string,
  readKey: (host: Host) => Promise<string> | string,
): Promise<string | null> {
  const host = await findHost(engine.home, name);
  if (!needsAccountKey(host)) {
    const { provider } = hostFacts(host);
    const signInTool = provider && PROVIDERS[provider].signInTool;
    const hint = signInTool ? `Run \`${signInTool} login\`.` : 'See `lidhop host ls`.';
    throw new LidhopError('usage', `Lidhop holds no key for ${name}.`, hint);
  }
  return logIn(engine, host, await readKey(host));
}

/** Makes a host the last of the fallback hosts, or takes it off that list. */
export async function setIsFallback(engine: Engine, name: string, isFallback: boolean): Promise<void> {
  const others = (await readHosts(engine.home)).fallback.filter((other) => other !== name);
  await setFallback(engine, isFallback ? [...others, name] : others);
}
