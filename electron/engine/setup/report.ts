import { homedir, release } from 'node:os';
import { version } from '../../../package.json';
import { AGENTS } from '../../../shared/model/agents';
import { hostFacts } from '../../../shared/model/host';
import { withoutSecrets } from '../../../shared/text/secrets';
import { readHosts } from '../../store/hosts';
import { requireKey } from '../../store/keys';
import { lastLogLines } from '../../store/log';
import { ignore } from '../../system/async';
import { outputOf } from '../../system/run';
import type { Engine } from '../engine';
import { knownSandboxes } from '../sandboxes/list';
import { diagnose } from './doctor';

const LOG_LINES = 200;

/** Each text that a report must not show, with what it shows instead. */
async function privateTexts(home: string): Promise<[string, string][]> {
  const keys = (await Promise.all(AGENTS.map((agent) => requireKey(home, agent).catch(ignore)))).flatMap(
    (saved) => saved ?? [],
  );
  const { hosts } = await readHosts(home);
  return [
    ...keys.map(({ key }): [string, string] => [key, '[key]']),
    ...keys.flatMap(({ headers = {} }) => Object.values(headers).map((value): [string, string] => [value, '[header]'])),
    ...keys.flatMap(({ baseUrl }): [string, string][] => (baseUrl ? [[baseUrl, '[base URL]']] : [])),
    ...hosts.flatMap((host): [string, string][] => {
      const { address } = hostFacts(host);
      return address === null ? [] : [[address, host.name]];
    }),
    [homedir(), '~'],
  ];
}

/** For a bug report. It holds no prompts, transcripts or file contents. */
export async function makeReport(engine: Engine): Promise<unknown> {
  const hidden = await privateTexts(engine.home);
  const report = {
    version,
    system: `${process.platform} ${release()} ${process.arch}`,
    node: process.version,
    electron: process.versions.electron ?? null,
    agents: await Promise.all(
      AGENTS.map(async (agent) => ({ agent, version: (await outputOf(agent, ['--version'])) ?? null })),
    ),
    ...(await diagnose(engine)),
    sandboxes: (await knownSandboxes(engine, new Map())).map(
      ({ id, host, agent, state, agentState, stopReason, work, seenAt }) => ({
        ...{ id, host, agent, state },
        ...{ agentState, stopReason, work, seenAt },
      }),
    ),
    log: await lastLogLines(engine.home, LOG_LINES),
  };
  const scrub = (text: string): string =>
    withoutSecrets(hidden.reduce((left, [secret, shown]) => left.replaceAll(secret, () => shown), text));
  return JSON.parse(JSON.stringify(report), (_, value: unknown) => (typeof value === 'string' ? scrub(value) : value));
}
