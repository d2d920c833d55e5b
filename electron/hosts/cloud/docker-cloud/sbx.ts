import { LidhopError } from '../../../../shared/model/errors';
import type { Check } from '../../../../shared/protocol/calls';
import { isOlderVersion } from '../../../../shared/rules/provisioning';
import { MINUTE } from '../../../../shared/text/quantities';
import { findProgram, outputOf, run } from '../../../system/run';
import { providerError, type ProviderFault } from '../provider-errors';

/** Before this, a rule for one host also allowed every address. */
const OLDEST = '0.45.0';
const INSTALL = `Install sbx ${OLDEST} or later: https://docs.docker.com/ai/sandboxes/`;
const KILLED = 137;

/** sbx reports errors only as text. The first match counts, since its API has one code for quotas and rate limits. */
const FAULT_PATTERNS: [RegExp, ProviderFault][] = [
  [/rate.?limit|too many requests/i, 'rate_limited'],
  [/quota|resource.?exhausted|limit (?:reached|exceeded)|concurren/i, 'quota_reached'],
  [/\b429\b/, 'rate_limited'],
  [
    /(?:logged|signed) in|sbx login|unauthenticated|unauthorized|permission.?denied|subscription|\b40[13]\b/i,
    'not_signed_in',
  ],
  [
    /unavailable|timeout|timed out|deadline.?exceeded|dial tcp|no such host|connection re|\bEOF\b|\b50\d\b/i,
    'host_unreachable',
  ],
];

export function sbxError(message: string): LidhopError {
  // A usage text that follows an error names every flag, --on-timeout among them.
  const output = message.replace(/\n\s*Usage:.*/s, '');
  const fault = FAULT_PATTERNS.find(([pattern]) => pattern.test(output))?.[1] ?? 'provider_refused';
  return providerError('docker-cloud', fault, output, 'Run `sbx login`, with an account that has a cloud plan.');
}

export async function checkSbx(): Promise<Check> {
  const name = 'sbx';
  if (!(await findProgram(name))) return { name, status: 'fail', detail: 'sbx is not installed', fix: INSTALL };
  const version = /\d+\.\d+\.\d+/.exec((await outputOf(name, ['version'])) ?? '')?.[0];
  if (version && isOlderVersion(version, OLDEST))
    return { name, status: 'fail', detail: `sbx ${version} is too old`, fix: INSTALL };
  return { name, status: 'ok', detail: version ?? 'of an unknown version' };
}

export async function requireRecentSbx(): Promise<void> {
  const { status, detail, fix } = await checkSbx();
  if (status === 'fail') throw new LidhopError('host_missing_tool', `${detail}.`, fix);
}

function failureOutput({ code, stdout, stderr }: Awaited<ReturnType<typeof run>>): string {
  return code === KILLED ? 'sbx timed out' : stderr || stdout.toString();
}

export async function sbx(args: string[], input?: string, timeoutMs = MINUTE): Promise<string> {
  const result = (await findProgram('sbx')) && (await run('sbx', ['--cloud', ...args], { input, timeoutMs }));
  if (result && result.code === 0) return result.stdout.toString();
  const output = result ? failureOutput(result) : '';
  const error = sbxError(input ? output.replaceAll(input.trim(), '[the key]') : output);
  if (error.code === 'provider_refused') await requireRecentSbx();
  throw error;
}
