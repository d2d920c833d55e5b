import { chmod, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import type { Check } from '../../../shared/protocol/calls';
import { SECOND } from '../../../shared/text/quantities';
import { shellQuote } from '../../../shared/text/shell-quote';
import { mapLimited } from '../../system/async';
import { exists, listFolder, readText, writePrivateFile } from '../../system/files';
import { listPids, readProcFile } from '../../system/processes';
import { findProgram, run } from '../../system/run';
import { ENABLE_LINGER, isLingering } from '../isolation/sizes';
import { bootScript, ownProgram, sandboxesFolder, sandboxPaths } from '../paths';

// How a host that keeps keys starts Lidhop at boot without root: by the user's crontab, or else by a systemd user unit.

const UNIT = 'lidhop-resume.service';
const unitFile = (): string => join(homedir(), '.config', 'systemd', 'user', UNIT);
const WITH_TIMEOUT = { timeoutMs: 20 * SECOND };
/** A job at boot has next to no environment, and a sandbox needs what it had over SSH. */
const PASSED_VARIABLES =
  /^(?:PATH|HOME|XDG_RUNTIME_DIR|(?:DOCKER|CONTAINER)_HOST|NODE_EXTRA_CA_CERTS|SSL_CERT_(?:FILE|DIR))$/;

const failed = (what: string, stderr: string): LidhopError =>
  new LidhopError('host_missing_tool', `On the host, ${what} failed: ${stderr.trim()}`, 'Or leave --keep-keys out.');

/** cron reads an unescaped % as the end of the command. */
export const cronLine = (script: string): string => `@reboot ${shellQuote('sh', script).replaceAll('%', '\\%')}`;

export function unitText(script: string): string {
  const quotedScript = `"${script.replace(/["\\]/g, '\\$&').replace(/[%$]/g, '$&$&')}"`;
  return [
    ...['[Unit]', 'Description=Resume Lidhop sandboxes', '', '[Service]', `ExecStart=/bin/sh ${quotedScript}`],
    // The wardens outlive the script that started them.
    ...['RemainAfterExit=yes', '', '[Install]', 'WantedBy=default.target', ''],
  ].join('\n');
}

/** Adds or removes one line of the user's crontab. Every other line stays as it is. */
async function setCronLine(line: string, isWanted: boolean): Promise<void> {
  const { code, stdout, stderr } = await run('crontab', ['-l'], WITH_TIMEOUT);
  // Any other failure must not pass for an empty table, which would then replace the user's.
  if (code !== 0 && !/no crontab for|no such file/i.test(stderr)) throw failed('`crontab -l`', stderr);
  const lines = stdout.toString().split('\n');
  if (lines.at(-1) === '') lines.pop();
  if (lines.includes(line) === isWanted) return;
  const table = isWanted ? [...lines, line] : lines.filter((other) => other !== line);
  const saved = await run('crontab', ['-'], { ...WITH_TIMEOUT, input: table.map((row) => `${row}\n`).join('') });
  if (saved.code !== 0) throw failed('`crontab`', saved.stderr);
}

async function isCronRunning(): Promise<boolean> {
  const names = await mapLimited(await listPids(), (pid) => readProcFile(pid, 'comm'));
  return names.some((name) => /^crond?$/.test(name?.trim() ?? ''));
}

async function addEntry(script: string): Promise<Check> {
  const name = 'at boot';
  const [hasCrontab, hasCron, lingers] = await Promise.all([findProgram('crontab'), isCronRunning(), isLingering()]);
  if (hasCrontab && (hasCron || !lingers)) {
    await setCronLine(cronLine(script), true);
    if (hasCron) return { name, status: 'ok', detail: 'cron resumes the sandboxes that were working' };
    const detail = 'the crontab has its line, but no cron was seen running';
    return { name, status: 'warn', detail, fix: 'sudo systemctl enable --now cron' };
  }
  if (!lingers) {
    const message = 'The host has no crontab and no lingering systemd user session, so nothing can start at boot.';
    throw new LidhopError('host_missing_tool', message, `On the host, install cron or run: ${ENABLE_LINGER}`);
  }
  await writePrivateFile(unitFile(), unitText(script));
  const { code, stderr } = await run('systemctl', ['--user', 'enable', UNIT], WITH_TIMEOUT);
  if (code !== 0) throw failed('`systemctl --user enable`', stderr);
  return { name, status: 'ok', detail: 'systemd resumes the sandboxes that were working' };
}

/** Points the script at this release, and at the Node that runs it. */
async function writeScript(hostFolder: string): Promise<void> {
  const variables = Object.entries(process.env).flatMap(([name, value]) =>
    PASSED_VARIABLES.test(name) ? `${name}=${value ?? ''}` : [],
  );
  const command = shellQuote('/usr/bin/env', ...variables, process.execPath, ownProgram(), 'boot', hostFolder);
  const text = `#!/bin/sh\n# Written by Lidhop\nexec ${command} >${shellQuote(join(hostFolder, 'boot.log'))} 2>&1\n`;
  if ((await readText(bootScript(hostFolder))) === text) return;
  await writePrivateFile(bootScript(hostFolder), text);
  await chmod(bootScript(hostFolder), 0o700);
}

export async function startKeepingKeys(hostFolder: string): Promise<Check[]> {
  const check = await addEntry(bootScript(hostFolder));
  await writeScript(hostFolder);
  return [check];
}

export async function stopKeepingKeys(hostFolder: string): Promise<Check[]> {
  const script = bootScript(hostFolder);
  if (!(await exists(script))) return [];
  if (await findProgram('crontab')) await setCronLine(cronLine(script), false);
  if (await exists(unitFile())) await run('systemctl', ['--user', 'disable', UNIT], WITH_TIMEOUT);
  for (const file of [unitFile(), script]) await rm(file, { force: true });
  for (const id of await listFolder(sandboxesFolder(hostFolder)))
    await rm(sandboxPaths(hostFolder, id).keptKey, { force: true });
  return [];
}
