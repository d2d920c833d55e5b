// The first run's server: choosing one, and installing what it lacks.
import { hostFacts } from '../../../shared/model/host';
import type { Check } from '../../../shared/protocol/calls';
import { parseHost, suggestedHostName } from '../../../shared/rules/host-form';
import { isFixedBySetup } from '../../../shared/rules/host-setup';
import { listSome } from '../../../shared/text/quantities';
import { addHost, checkNamedHost, type Engine, listHosts, setDefaultHost, setUpHost, sshAliases } from '../../engine';
import { noop } from '../../system/async';
import { askText, askToChoose, askYesNo } from '../questions';
import { showChecks } from '../show/lists';
import { printNote, progress } from '../terminal';
import { sayDone, untilItWorks } from './steps';

async function askForDestination(last: string): Promise<string> {
  const aliases = await sshAliases();
  const chosen =
    aliases.length > 0
      ? await askToChoose('Which Linux server stays on?', [...aliases, null], (alias) => alias ?? 'Another one…')
      : null;
  return chosen ?? askText('Your Linux server, as you would give it to ssh: me@server', last);
}

async function addServer(engine: Engine, taken: readonly string[]): Promise<{ name: string; checks: Check[] }> {
  let destination = '';
  return untilItWorks(async () => {
    destination = await askForDestination(destination);
    const host = parseHost({ name: suggestedHostName(destination, taken), destination });
    progress(`Checking ${destination}`);
    const added = await addHost(engine, host, noop);
    await setDefaultHost(engine, added.name);
    return added;
  });
}

async function chooseServer(engine: Engine): Promise<{ name: string; checks: Check[] }> {
  const all = await listHosts(engine);
  const usable = all.filter((host) => hostFacts(host).outlivesSleep);
  if (usable.length === 0)
    return addServer(
      engine,
      all.map(({ name }) => name),
    );
  const { name } =
    usable.find((host) => host.default) ?? (await askToChoose('Which host?', usable, (host) => host.name));
  await setDefaultHost(engine, name);
  progress(`Checking ${name}`);
  return { name, checks: await untilItWorks(() => checkNamedHost(engine, name)) };
}

/** Returns the name of the host, which is the default one by then. */
export async function setUpServer(engine: Engine): Promise<string> {
  const { name, checks: found } = await chooseServer(engine);
  const lacking = found.filter(isFixedBySetup).map((check) => check.name);
  const installs =
    lacking.length > 0 &&
    (await askYesNo(`Install what ${name} lacks (${listSome(lacking)})? It needs no root.`, true));
  const checks = installs ? await untilItWorks(() => setUpHost(engine, name, undefined, progress)) : found;
  showChecks(
    checks.filter(({ status }) => status !== 'ok'),
    printNote,
  );
  if (checks.every(({ status }) => status !== 'fail')) sayDone(`Sandboxes run on ${name}.`);
  return name;
}
