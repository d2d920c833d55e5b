import { lstat, mkdir, rm, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { hasCode } from '../../../shared/model/errors';
import type { PlanFault } from '../../../shared/model/payment';
import { SECOND } from '../../../shared/text/quantities';
import { at, keysAt, numberAt, textAt } from '../../system/json-rows';
import type { AgentLogin } from '../login';

const LOGIN_FILE = 'auth.json';
/** Codex has no setting for where its login is. It writes through a symlink, and locks the second file as it does. */
const SHARED_FILES = [LOGIN_FILE, 'auth.lock'];

const SIGNED_OUT = /sign in again|log ?in again|not (?:logged|signed) in|missing bearer/i;
const PASSING_ERROR =
  /^(?:server\w+|internalServerError|rateLimitExceeded|\w+ConnectionFailed|response\w+|unauthorized)$/;
/** Codex gives these no code of their own. */
const PASSING_MESSAGE = /routing discovery|error sending request|refresh|stream disconnected/i;

export async function linkLogin(home: string, login: string): Promise<void> {
  await mkdir(home, { recursive: true });
  // Another session's server may be using the links, so they are never replaced.
  for (const name of SHARED_FILES)
    await symlink(join(login, name), join(home, name)).catch(async (error: unknown) => {
      if (!hasCode(error, 'EEXIST')) throw error;
      if ((await lstat(join(home, name))).isSymbolicLink()) return;
      await rm(join(home, name));
      await symlink(join(login, name), join(home, name));
    });
}

/** When the last of the plan's used-up limits is lifted. */
export function resetIn(rateLimits: unknown): number | undefined {
  const full = ['primary', 'secondary'].filter((name) => (numberAt(rateLimits, name, 'usedPercent') ?? 0) >= 100);
  const times = full.flatMap((name) => numberAt(rateLimits, name, 'resetsAt') ?? []);
  return times.length > 0 ? Math.max(...times) * SECOND : undefined;
}

/** `error` is a failed turn's. Its code is a word, or an object's one key. */
export function faultOf(error: unknown, resetsAt?: number): PlanFault | undefined {
  const message = textAt(error, 'message') ?? '';
  const code = textAt(error, 'codexErrorInfo') ?? keysAt(error, 'codexErrorInfo')[0] ?? '';
  if (code === 'usageLimitExceeded' || /hit your usage limit/i.test(message)) return { kind: 'limit', resetsAt };
  if (SIGNED_OUT.test(message)) return { kind: 'signed out' };
  return PASSING_ERROR.test(code) || PASSING_MESSAGE.test(message) ? { kind: 'outage' } : undefined;
}

export const codexLogin: AgentLogin = {
  file: LOGIN_FILE,
  signIn: ['login', '--device-auth'],
  signOut: ['logout'],
  // A workspace that is bound to a region is served from a name under chatgpt.com.
  hosts: ['chatgpt.com', '*.chatgpt.com', 'auth.openai.com'],
  unlockedRefreshHost: 'auth.openai.com',

  async prepareTrial({ home, login }) {
    await linkLogin(home, login);
    const settings = [
      'model_reasoning_effort="low"',
      'features.plugins=false',
      'features.apps=false',
      'analytics.enabled=false',
    ];
    const flags = ['--json', '--ephemeral', '--skip-git-repo-check', ...settings.flatMap((setting) => ['-c', setting])];
    return { args: ['exec', ...flags, 'Say OK.'], env: { CODEX_HOME: home } };
  },

  trialFault(rows) {
    const error = rows.findLast(({ type }) => type === 'turn.failed')?.error;
    const fault = faultOf(error);
    return fault && { ...fault, detail: textAt(error, 'message') ?? '' };
  },

  usageMark: '"token_usage_record"',
  usageIn(row) {
    const callId = textAt(row, 'payload', 'response_id');
    if (row.type !== 'token_usage_record' || callId === undefined) return undefined;
    const count = (name: string): number => numberAt(at(row, 'payload', 'usage'), name) ?? 0;
    const cached = count('cached_input_tokens');
    return { callId, input: Math.max(0, count('input_tokens') - cached), output: count('output_tokens'), cached };
  },
};
