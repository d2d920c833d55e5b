import type { PlanFault } from '../../../shared/model/payment';
import { SECOND } from '../../../shared/text/quantities';
import { at, listAt, numberAt, type Row, textAt } from '../../system/json-rows';
import type { AgentLogin } from '../login';

/** Claude Code puts a failed call into the conversation as a message of its own. Its protocol and its transcript spell it differently. */
export const isApiError = (row: Row): boolean => row.is_api_error_message === true || row.isApiErrorMessage === true;

export function faultIn(row: Row): PlanFault | undefined {
  if (!isApiError(row)) return undefined;
  if (row.error === 'authentication_failed') return { kind: 'signed out' };
  const limit = at(row.api_error_params ?? row.apiErrorParams, 'rate_limit_info');
  if (at(limit, 'status') === 'rejected') {
    const resetsAt = numberAt(limit, 'resetsAt');
    return { kind: 'limit', resetsAt: resetsAt && resetsAt * SECOND };
  }
  const status = numberAt(row, 'api_error_status') ?? numberAt(row, 'apiErrorStatus');
  const isPassing = ['rate_limit', 'server_error', 'overloaded'].includes(String(row.error));
  return isPassing || (row.error === 'unknown' && (status ?? 500) >= 500) ? { kind: 'outage' } : undefined;
}

/** Keeps the login, and the lock under which it is refreshed, apart from the agent's own folder. */
export const loginVariables = (login: string): Record<string, string> => ({ CLAUDE_SECURESTORAGE_CONFIG_DIR: login });

export const claudeLogin: AgentLogin = {
  file: '.credentials.json',
  signIn: ['auth', 'login'],
  signOut: ['auth', 'logout'],
  hosts: ['api.anthropic.com', 'platform.claude.com'],

  prepareTrial: ({ home, login }) =>
    Promise.resolve({
      args: [
        ...['-p', '--output-format', 'stream-json', '--verbose', '--no-session-persistence', '--strict-mcp-config'],
        ...['--model', 'haiku', '--tools', '', '--system-prompt', 'Say OK.', '--', 'Hi'],
      ],
      env: {
        CLAUDE_CONFIG_DIR: home,
        ...loginVariables(login),
        CLAUDE_CODE_MAX_RETRIES: '3',
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      },
    }),

  trialFault(rows) {
    const failure = rows.findLast(isApiError);
    const fault = failure && faultIn(failure);
    return fault && { ...fault, detail: textAt(listAt(failure, 'message', 'content')[0], 'text') ?? '' };
  },

  usageMark: '"output_tokens"',
  usageIn(row) {
    const callId = textAt(row, 'message', 'id');
    if (row.type !== 'assistant' || callId === undefined) return undefined;
    const count = (name: string): number => numberAt(row, 'message', 'usage', name) ?? 0;
    const input = count('input_tokens') + count('cache_creation_input_tokens');
    return { callId, input, output: count('output_tokens'), cached: count('cache_read_input_tokens') };
  },
};
