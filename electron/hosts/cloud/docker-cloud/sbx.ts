import { LidhopError } from '../../../../shared/model/errors';
import type { Check } from '../../../../shared/protocol/calls';
import { isOlderVersion } from '../../../../shared/rules/provisioning';
import { MINUTE } from '../../../../shared/text/quantities';
import { findProgram, outputOf, run } from '../../../system/run';
import { type Fault, providerError } from '../provider';

const OLDEST = '0.42.0';
const INSTALL = `Install sbx ${OLDEST} or later: https://docs.docker.com/ai/sandboxes/`;
const KILLED = 137;

/** sbx has only words for its errors. The first match counts, since the API has one code for quotas and rate limits. */
const SIGNS: [RegExp, Fault][] = [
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

export function sbxError(words: string): LidhopError {
  // A usage text that follows an error names every flag, --on-timeout among them.
  const said = words.replace(/\n\s*Usage:.*/s, '');
  const fault = SIGNS.find(([sign]) => sign.test(said))?.[1] ?? 'provider_refused';
  return providerError('docker-cloud', fault, said, 'Run `sbx login`, with an account that has a cloud plan.');
}

export async function checkSbx(): Promise<Check> {
  const name = 'sbx';
  if (!(await findProgram(name))) return { name, status: 'fail', detail: 'sbx is not installed', fix: INSTALL };
  const version = /\d+\.\d+\.\d+/.exec((await outputOf(name, ['version'])) ?? '')?.[0];
  if (version && isOlderVersion(version, OLDEST))
    return { name, status: 'fail', detail: `sbx ${version} is too old for cloud sandboxes`, fix: INSTALL };
  return { name, status: 'ok', detail: version ?? 'of an unknown version' };
}

export async function sbx(args: string[], input?: string, timeoutMs = MINUTE): Promise<string> {
  const result = (await findProgram('sbx')) && (await run('sbx', ['--cloud', ...args], { input, timeoutMs }));
  if (result && result.code === 0) return result.stdout.toString();
  const said = !result ? '' : result.code === KILLED ? 'sbx timed out' : result.stderr || result.stdout.toString();
  const error = sbxError(input ? said.replaceAll(input.trim(), '[the key]') : said);
  const tool = error.code === 'provider_refused' && (await checkSbx());
  throw tool && tool.status === 'fail' ? new LidhopError('host_missing_tool', `${tool.detail}.`, tool.fix) : error;
}
