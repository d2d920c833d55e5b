// Gives a machine the programs that Lidhop needs there, from conda-forge and without root.
import { rootCertificates } from 'node:tls';
import { gzipSync } from 'node:zlib';
import { LidhopError } from '../../../shared/model/errors';
import type { Host } from '../../../shared/model/host';
import type { HostProgram, ProgramsOrder } from '../../../shared/model/host-programs';
import { OLDEST_GLIBC, withoutUrlCredentials } from '../../../shared/rules/host-setup';
import { plainLine } from '../../../shared/text/plain-text';
import { listSome, MINUTE } from '../../../shared/text/quantities';
import { NEWLINE, split } from '../../system/byte-reader';
import type { DriverContext } from '../driver';
import type { MachineShell, RunningCommand } from '../shell';
import { fetchInstaller } from './installer';
import { packageList, PROCESSORS } from './pins';
import { installScript, NEEDED_MEGABYTES } from './script';

const SILENCE_MS = MINUTE;
const MOST_LINES_QUOTED = 12;
const TITLES: Record<HostProgram, string> = { node: 'Node', git: 'git', tmux: 'tmux', bwrap: 'bubblewrap' };
const NOTHING_INSTALLED = 'Nothing was installed.';

const programsIn = (words: string[]): HostProgram[] =>
  words.filter((word): word is HostProgram => Object.hasOwn(TITLES, word));
const titlesOf = (programs: HostProgram[]): string =>
  listSome(
    programs.map((program) => TITLES[program]),
    programs.length,
  );

function unsupported({ name }: Host, reason: string, lacking: HostProgram[]): LidhopError {
  const hint = `Install ${titlesOf(lacking)} with its package manager (Node with npm), then run this again.`;
  return new LidhopError('host_missing_tool', `Lidhop has no programs for ${name}: ${reason}.`, hint);
}

function failure(host: Host, [reason, ...words]: string[], output: string[]): LidhopError {
  const { name } = host;
  if (reason === 'libc') return unsupported(host, `they need glibc ${OLDEST_GLIBC} or later`, programsIn(words));
  if (reason === 'space') {
    const hint = `${NOTHING_INSTALLED} Free ${NEEDED_MEGABYTES} MB in the home folder there, then run this again.`;
    return new LidhopError('disk_full', `${name} has too little disk space.`, hint);
  }
  if (reason === 'start') {
    const hint = `${NOTHING_INSTALLED} Install it with the host’s package manager, then run this again.`;
    return new LidhopError(
      'install_failed',
      `conda-forge’s ${titlesOf(programsIn(words))} does not start on ${name}.`,
      hint,
    );
  }
  const said = withoutUrlCredentials(output.join('\n'));
  const hint =
    reason === 'download'
      ? 'Try again. If the host needs a proxy or a mirror, set HTTPS_PROXY or CONDA_CHANNEL_ALIAS in its ~/.profile.'
      : 'Check that the home folder there can be written to, then run this again.';
  return new LidhopError('install_failed', `Installing on ${name} failed:\n${said}`, `${NOTHING_INSTALLED} ${hint}`);
}

/** Answers the lines of `installScript`. `inTime` limits each wait for the host. */
async function followScript(
  host: Host,
  command: RunningCommand,
  inTime: <T>(work: Promise<T>) => Promise<T>,
  progress: (text: string) => void,
): Promise<void> {
  const lines = split(command.readable, NEWLINE);
  let output: string[] = [];
  for (let next = await inTime(lines.next()); !next.done; next = await inTime(lines.next())) {
    const line = plainLine(next.value.toString()).trim();
    const [word, ...rest] = line.split(' ');
    if (word === 'lidhop:done') return;
    if (word === 'lidhop:failed') throw failure(host, rest, output);
    if (word === 'lidhop:lacks') {
      const [processor = '', ...names] = rest;
      const pins = Object.hasOwn(PROCESSORS, processor) ? PROCESSORS[processor] : undefined;
      const lacking = programsIn(names);
      if (!pins) throw unsupported(host, `its processor is ${processor}`, lacking);
      progress(`Installing ${titlesOf(lacking)} on ${host.name}`);
      const certificates = Buffer.from(`${rootCertificates.join('\n')}\n`);
      const upload = Buffer.concat([gzipSync(certificates), await fetchInstaller(pins.installer)]);
      command.writable.write(`${upload.length} ${certificates.length} ${packageList(pins, lacking).join(' ')}\n`);
      command.writable.write(upload);
      output = [];
    } else if (line && word !== 'lidhop:alive') output = [...output, line].slice(-MOST_LINES_QUOTED);
  }
  const ending = await inTime(command.ended);
  if (ending instanceof LidhopError) throw ending;
  const message = `The connection to ${host.name} was lost while installing. ${plainLine(ending)}`.trim();
  throw new LidhopError('host_unreachable', message, 'Nothing is half installed. Run this again.');
}

export async function installPrograms(
  host: Host,
  shell: MachineShell,
  { connector }: DriverContext,
  order: ProgramsOrder,
  progress: (text: string) => void,
): Promise<void> {
  const script = Buffer.from(installScript(order));
  const inTime = <T>(work: Promise<T>): Promise<T> => connector.withHostTimeout(work, () => SILENCE_MS, host);
  const { connection, close } = connector.newConnection();
  try {
    // No login shell could be trusted to pass a script of many lines on, so it follows as input. Half of it is never run.
    const readScript = `s=$(head -c ${script.length}); [ \${#s} -ge ${script.toString().trimEnd().length} ] && eval "$s"`;
    const command = await inTime(shell.runScript(readScript, connection));
    command.writable.write(script);
    await followScript(host, command, inTime, progress).finally(() => command.close());
  } finally {
    close();
  }
}
