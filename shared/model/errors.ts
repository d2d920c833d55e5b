import { eitherAgent } from './agents';

/** Every error code, with the next step to show when the place that raises it knows no better one. */
export const ERROR_HINTS = {
  usage: 'Run `lidhop --help`.',
  needs_confirmation: 'Run it in a terminal, or add --yes.',
  cancelled: 'Run the command again when you are ready.',
  not_a_repo: 'Run this in your project’s folder.',
  unsupported_repo: 'See docs/guarantees.md for what can be carried.',
  git_failed: 'Check that `git status` works in the repo, then try again.',
  no_session: `Start ${eitherAgent((agent) => `\`${agent}\``)} in this repo first, or use \`lidhop run\`.`,
  several_sessions: 'Choose one with --session ID.',
  no_key: `Save one with ${eitherAgent((agent) => `\`lidhop key set ${agent}\``)}.`,
  bad_key: 'Paste an API key from your provider’s console.',
  key_rejected: 'Save a working key with `lidhop key set`.',
  no_credit: 'Add credit in the vendor’s console, or save another key with `lidhop key set`.',
  model_refused: 'Choose another model in the agent, or save a key that may use this one with `lidhop key set`.',
  no_login: 'Sign in there with `lidhop login`, or hand off with --auth key.',
  login_expired: 'Sign in again with `lidhop login`.',
  login_failed: 'Run `lidhop login` again.',
  login_unavailable: 'Use --auth key.',
  plan_limit: 'Once the limit is lifted, run `lidhop resume`.',
  keychain_failed: 'Unlock your keychain and try again. If it asks, choose Always Allow.',
  model_unreachable: 'Check the key’s --base-url, as seen from the host, with `lidhop key ls`.',
  push_unavailable: 'Correct that, or hand off with --push none.',
  push_refused: 'See `lidhop status` for what may be pushed.',
  forge_unreachable: 'Check the URL in `lidhop key ls`, and that the host can reach it. Or hand off with --push none.',
  notify_failed: 'See `lidhop notify test`.',
  no_notify_target: 'See `lidhop notify ls`. `lidhop notify add ntfy` adds one.',
  no_host: 'Add one with `lidhop host add NAME DEST`, or try this machine with --host local.',
  unknown_host: 'See `lidhop host ls`.',
  host_exists: 'Pick another name, or remove it with `lidhop host rm`.',
  host_in_use: 'Bring the work back and `lidhop rm` those sandboxes, or add --force.',
  host_unreachable: 'Check that `ssh` reaches it, then try again. Work on the host is safe.',
  host_key_unknown: 'Compare the fingerprint with the server’s, then run `lidhop host add` with --accept-host-key.',
  host_key_changed: 'If the server was reinstalled, remove its old key with `ssh-keygen -R`. Otherwise do not connect.',
  auth_failed: 'Check that `ssh` can log in, or name a key with `lidhop host add --identity FILE`.',
  host_missing_tool: 'Install it on the host, then run `lidhop doctor`.',
  agent_missing: 'Run `lidhop host setup`.',
  isolation_unavailable: 'Run `lidhop doctor` for the fix.',
  host_full: 'Stop or remove a sandbox there, or choose another host.',
  not_signed_in: 'Sign in to the provider again. Work there is safe.',
  quota_reached: 'Stop or remove a sandbox there, raise the account’s quota, or choose another host.',
  rate_limited: 'Wait a minute, then try again. Work there is safe.',
  time_ceiling: 'Bring the work home with `lidhop back`, and hand off again.',
  provider_refused: 'Check the account with the provider, then run `lidhop doctor`.',
  install_failed: 'Check that npm works on the host, then run `lidhop host setup` again.',
  already_handed_off: 'Bring it home first with `lidhop back`.',
  busy: 'Wait for the other Lidhop command to finish.',
  local_agent_running: 'Quit the agent yourself, then try again.',
  agent_did_not_start: 'Run `lidhop doctor`, then try again.',
  rehearsal_failed: 'Correct that, and check it with `lidhop rehearse`.',
  rule_dropped: 'Run `lidhop auto on` in the repo again, to agree to go without it.',
  rule_broken: 'Correct that, or run `lidhop auto on` in the repo again to agree to go without it.',
  outcome_unknown: 'Do not resume the session here yet. Run `lidhop status` once the host answers.',
  stale_epoch: 'Run `lidhop status` to see who owns the session.',
  guard_running: 'Quit the Lidhop app or the other `lidhop guard` first.',
  no_guard: 'Open the Lidhop app, or run `lidhop guard`.',
  warden_outdated: 'Nothing to do: it is started again in a moment.',
  fence_missing: 'Run `lidhop auto on` in the repo again.',
  fence_skipped: 'Quit the agent, and resume the session without that.',
  no_sleep_events: 'Run `lidhop auto on --takeover silence`, so that silence moves the session too.',
  day_budget_spent: 'Raise "dailyBudget" in settings.json, or hand off by command.',
  other_session: 'Give each session a worktree of its own.',
  not_approved: 'Ask the user to run `lidhop mcp allow` in this repo, in a terminal of their own.',
  no_sandbox: 'See `lidhop ls`.',
  wrong_state: 'See `lidhop status`.',
  port_closed: 'Start the server there, or see `lidhop port` for the ports that listen.',
  port_taken: 'Name another local port, as in `lidhop port 3000:3001`.',
  no_question: 'See `lidhop status`.',
  sandbox_lost: 'Continue with `lidhop recover`, or take the last checkpoint with `lidhop back`.',
  sandbox_failed: 'See `lidhop logs`. The sandbox’s files are kept.',
  budget_spent: 'Raise it with `lidhop extend --budget USD`.',
  work_not_home: 'Bring it home with `lidhop back`, or discard it with --force.',
  repo_missing: 'Run `lidhop back ID` inside the repo’s new folder, or in a clone of it.',
  nothing_to_undo: '`lidhop history` lists what `lidhop undo --to ENTRY` can go back to.',
  too_large: 'Raise it under "limits" in settings.json, or ignore the large files in .gitignore.',
  no_terminal: 'Open a terminal yourself, and resume the session there.',
  no_such_file: 'Check the path.',
  bad_checkpoint: 'Nothing was applied. Try again; `lidhop cp` can fetch single files.',
  store_damaged: 'Run `lidhop doctor`. Work that is still in a sandbox is fetched again by `lidhop back`.',
  checks_failed: 'Each failed check comes with its fix.',
  bad_settings: 'Correct the file and try again.',
  newer_format: 'Update Lidhop.',
  protocol: 'Try again. If it repeats, update Lidhop on every computer that uses this host.',
  permission_denied: 'Check who owns that file and its folder, then run the command again.',
  disk_full: 'Free some space and run the command again.',
  internal: 'Run the command again. If it repeats, report it with the output of `lidhop doctor --report`.',
} as const;

export type ErrorCode = keyof typeof ERROR_HINTS;

export interface ErrorReport {
  code: ErrorCode;
  message: string;
  hint: string;
}

export class LidhopError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly hint: string = ERROR_HINTS[code],
  ) {
    super(message);
  }
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return typeof error === 'object' && error !== null && 'code' in error && codes.includes(String(error.code));
}

/** The host can't be asked just now, which says nothing about its sandboxes. */
export const isOutOfReach = (error: unknown): boolean => hasCode(error, 'host_unreachable', 'rate_limited');

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

function codeOfSystemError(error: unknown): ErrorCode {
  if (hasCode(error, 'ENOSPC', 'EDQUOT')) return 'disk_full';
  return hasCode(error, 'EACCES', 'EPERM', 'EROFS') ? 'permission_denied' : 'internal';
}

export function reportOf(error: unknown): ErrorReport {
  const message = messageOf(error);
  if (error instanceof LidhopError) return { code: error.code, message, hint: error.hint };
  const code = codeOfSystemError(error);
  return { code, message, hint: ERROR_HINTS[code] };
}

/** Rebuilds an error that crossed a pipe. One with a code from a newer release keeps its message and hint. */
export function errorFrom(report: { code: string; message: string; hint: string }): LidhopError {
  const code = Object.hasOwn(ERROR_HINTS, report.code) ? (report.code as ErrorCode) : 'internal';
  return new LidhopError(code, report.message, report.hint);
}
