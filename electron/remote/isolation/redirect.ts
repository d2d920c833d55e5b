// Puts the redirect rules into a running sandbox's network namespace. That is done from outside, so no process in the
// sandbox ever has the capability to change them.
import { randomUUID } from 'node:crypto';
import type { RedirectPorts } from '../../../shared/protocol/network';
import { SECOND } from '../../../shared/text/quantities';
import { processTree } from '../../system/processes';
import { findProgram, run } from '../../system/run';
import { redirectRules } from './redirect-rules';

const TIMEOUT_MS = 30 * SECOND;
const SETNS_CALLS: Partial<Record<string, number>> = { x64: 308, arm64: 268 };

// Node has neither netlink sockets nor setns. Perl has both without any module, and is part of every Debian and Ubuntu.

/** The user who made a user namespace has every capability in it, and so over the network namespace that it owns. */
const JOIN_NAMESPACE = String.raw`
  my ($setns, $path, $NS_GET_USERNS, $CLONE_NEWUSER, $CLONE_NEWNET) = (shift() + 0, shift, 0xb701, 0x10000000, 0x40000000);
  open(my $net, '<', $path) or die "its network can't be opened: $!\n";
  (stat $net)[1] != (stat '/proc/self/ns/net')[1] or die "it has no network of its own\n";
  my $owner = ioctl($net, $NS_GET_USERNS, 0);
  $owner && syscall($setns, $owner + 0, $CLONE_NEWUSER) == 0 && syscall($setns, fileno $net, $CLONE_NEWNET) == 0
    or die "its network can't be entered: $!\n";`;

const SEND_REQUESTS = String.raw`
  my ($AF_NETLINK, $SOCK_RAW) = (16, 3);
  while (my ($what, $protocol, $hex) = splice @ARGV, 0, 3) {
    my ($socket, $answer);
    socket($socket, $AF_NETLINK, $SOCK_RAW, $protocol) && syswrite($socket, pack 'H*', $hex)
      && sysread($socket, $answer, 65536) && ($! = -unpack 'x16 l', $answer) == 0
      or die "the kernel refused $what: $!\n";
  }`;

const requestArguments = (ports: RedirectPorts): string[] =>
  redirectRules(ports).flatMap(({ what, protocol, bytes }) => [what, String(protocol), bytes.toString('hex')]);

async function runStep(program: string, args: string[], env?: NodeJS.ProcessEnv): Promise<void> {
  const { code, stderr } = await run(program, args, { env, timeoutMs: TIMEOUT_MS });
  if (code !== 0) throw new Error(stderr.trim().slice(-300) || `${program} ended with the exit code ${code}`);
}

/** For a bubblewrap that this process started as `pid`. Its sandbox must be up, and have run nothing untrusted. */
export async function redirectBubblewrap(ports: RedirectPorts, pid: number): Promise<void> {
  const setns = SETNS_CALLS[process.arch];
  if (setns === undefined) throw new Error(`the processor is ${process.arch}, not x64 or arm64`);
  const [perl, tree] = await Promise.all([findProgram('perl'), processTree([pid])]);
  if (!perl) throw new Error('perl is not installed');
  // bubblewrap's only child is the sandbox's first process.
  const namespace = `/proc/${tree[1] ?? pid}/ns/net`;
  const script = JOIN_NAMESPACE + SEND_REQUESTS;
  await runStep(perl, ['-e', script, String(setns), namespace, ...requestArguments(ports)], {});
}

/**
 * Uses a short-lived container of the host's image, with no mounts and one capability. `network` is
 * `container:NAME` to share a sandbox's network, or `none` to try the rules out.
 */
export async function redirectContainer(
  ports: RedirectPorts,
  { engine, image, network }: { engine: string; image: string; network: string },
): Promise<void> {
  const name = `lidhop-network-${randomUUID()}`;
  try {
    await runStep(engine, [
      ...['run', '--rm', '--pull=never', `--name=${name}`, `--network=${network}`, '--user=0:0', '--workdir=/'],
      ...['--cap-drop=ALL', '--cap-add=NET_ADMIN', '--security-opt=no-new-privileges', '--log-driver=none'],
      ...['--entrypoint=perl', image, '-e', SEND_REQUESTS, ...requestArguments(ports)],
    ]);
  } catch (error) {
    // A container outlives an engine's client that is killed at the timeout.
    await run(engine, ['rm', '--force', name], { timeoutMs: TIMEOUT_MS });
    throw error;
  }
}
