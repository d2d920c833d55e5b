import { existsSync } from 'node:fs';
import { networkInterfaces } from 'node:os';

export const LAB = '/run/lab';
/** The unprivileged user that sshd runs as when the lab was started by root. */
export const HOST_UID = 54321;
export const AGENTS_BIN = `${LAB}/agents/node_modules/.bin`;
/** What build/test-programs.mjs has fetched. The lab's hosts can read it. */
export const PROGRAMS = `${LAB}/programs`;

function accountIn(setting) {
  if (!setting) return undefined;
  const [, provider, secret] = /^(docker-cloud(?=:.+:.)|e2b):(.+)$/.exec(setting) ?? [];
  if (!provider) throw new Error('Write LIDHOP_TEST_ACCOUNT as e2b:API_KEY or docker-cloud:USER:ACCESS_TOKEN.');
  return { provider, secret };
}

/** A real cloud account to run the conformance suite on, at its owner's cost. Only then does the lab have a network. */
export const ACCOUNT = accountIn(process.env.LIDHOP_TEST_ACCOUNT);

/** Nothing that starts Lidhop or an agent works outside the lab. */
export function requireLab() {
  if (
    existsSync(`${LAB}/ready`) &&
    process.env.HOME === `${LAB}/home` &&
    (ACCOUNT || Object.keys(networkInterfaces()).join() === 'lo')
  )
    return;
  throw new Error('Tests run only inside the lab. Use `npm test`, or `npm test -- NAME` for one file.');
}

/** Whether to run the repetitions and the less common cases too, which the usual run leaves out for time. */
export const IS_THOROUGH = Boolean(process.env.LIDHOP_TEST_ALL);

/** Only root can give the host's user a crontab of the lab's own. */
export const HAS_CRONTAB = process.getuid?.() === 0;
