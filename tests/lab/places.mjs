import { existsSync } from 'node:fs';
import { networkInterfaces } from 'node:os';

export const LAB = '/run/lab';
/** The unprivileged user that sshd runs as when the lab was started by root. */
export const HOST_UID = 54321;
export const AGENTS_BIN = `${LAB}/agents/node_modules/.bin`;

/** Nothing that starts Lidhop or an agent works outside the lab. */
export function requireLab() {
  if (
    existsSync(`${LAB}/ready`) &&
    process.env.HOME === `${LAB}/home` &&
    Object.keys(networkInterfaces()).join() === 'lo'
  )
    return;
  throw new Error('Tests run only inside the lab. Use `npm test`, or `npm test -- NAME` for one file.');
}

/** Also runs what would take the suite past twenty minutes on two cores. */
export const IS_THOROUGH = Boolean(process.env.LIDHOP_TEST_ALL);
