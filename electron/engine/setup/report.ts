import { homedir, release } from 'node:os';
import { version } from '../../../package.json';
import { AGENTS } from '../../../shared/model/agents';
import { hasCode } from '../../../shared/model/errors';
import { hostFacts } from '../../../shared/model/host';
import { withoutSecrets } from '../../../shared/text/secrets';
import { secretsIn } from '../../models/credential';
import { findHost, readHosts } from '../../store/hosts';
import { listKeys, requireKey } from '../../store/keys';
import { lastDebugLines, lastLogLines } from '../../store/log';
import { logIgnored } from '../../system/debug-log';
import { outputOf } from '../../system/run';
import type { Engine } from '../engine';
import { knownSandboxes } from '../sandboxes/list';
import { CONNECTION_CHECK, diagnose, type Diagnosis } from './doctor';
import type { RoundTripResult } from './round-trips';

const LOG_LINES = 200;

function unlessNoKey(error: unknown): undefined {
  if (!hasCode(error, 'no_key')) logIgnored('read a key to hide it from the report')(error);
}

/** Each text that a report must not show, with what it shows instead. */
async function privateTexts(home: string): Promise<[string, string][]> {
  const saved = (await listKeys(home).catch(unlessNoKey)) ?? [];
  const readings = await Promise.all(saved.map((view) => requireKey(home, view.agent, view).catch(unlessNoKey)));
  const keys = readings.filter((key) => key !== undefined);
  const { hosts } = await readHosts(home);
  return [
    ...keys.map(({ key }): [string, string] => [key, '[key]']),
    ...keys.flatMap(({ headers = {} }) => Object.values(headers).map((value): [string, string] => [value, '[header]'])),
    ...keys.flatMap(secretsIn).map((secret): [string, string] => [secret, '[key]']),
    ...keys.flatMap(({ baseUrl }): [string, string][] => (baseUrl ? [[baseUrl, '[base URL]']] : [])),
    ...hosts.flatMap((host): [string, string][] => {
      const { address } = hostFacts(host);
      return address === null ? [] : [[address, host.name]];
    }),
    [homedir(), '~'],
  ];
}

interface HostDebugLog {
  name: string;
  /** Null if the host can't be reached. */
  lines: string[] | null;
}

async function hostDebugLog(engine: Engine, { name, checks }: Diagnosis['hosts'][number]): Promise<HostDebugLog> {
  // Connecting again would only repeat the wait, or the question for a passphrase.
  if (checks.some((check) => check.name === CONNECTION_CHECK)) return { name, lines: null };
  const call = engine.hosts.to(await findHost(engine.home, name));
  const lines = await call('debugLog', { lines: LOG_LINES }).catch(logIgnored(`read the debug log of ${name}`));
  return { name, lines: lines ?? null };
}

/** It also has versions, the sandboxes' states and the logs. */
type Report = Diagnosis & { roundTrips?: RoundTripResult[] };

/** For a bug report. It holds no prompts, transcripts or file contents. */
export async function makeReport(engine: Engine, roundTrips?: RoundTripResult[]): Promise<Report> {
  const hidden = await privateTexts(engine.home);
  const diagnosis = await diagnose(engine);
  const report = {
    version,
    system: `${process.platform} ${release()} ${process.arch}`,
    node: process.version,
    electron: process.versions.electron ?? null,
    agents: await Promise.all(
      AGENTS.map(async (agent) => ({ agent, version: (await outputOf(agent, ['--version'])) ?? null })),
    ),
    ...diagnosis,
    ok: diagnosis.ok && (roundTrips ?? []).every(({ checks }) => checks.every(({ status }) => status !== 'fail')),
    roundTrips,
    sandboxes: (await knownSandboxes(engine, new Map())).map(
      ({ id, host, agent, state, agentState, stopReason, work, seenAt }) => ({
        id,
        host,
        agent,
        state,
        agentState,
        stopReason,
        work,
        seenAt,
      }),
    ),
    log: await lastLogLines(engine.home, LOG_LINES),
    hostDebugLogs: await Promise.all(diagnosis.hosts.map((host) => hostDebugLog(engine, host))),
    debugLog: await lastDebugLines(engine.home, LOG_LINES),
  };
  const scrub = (text: string): string =>
    withoutSecrets(hidden.reduce((left, [secret, shown]) => left.replaceAll(secret, () => shown), text));
  return JSON.parse(JSON.stringify(report), (_, value: unknown) =>
    typeof value === 'string' ? scrub(value) : value,
  ) as Report;
}
