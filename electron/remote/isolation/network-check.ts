import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { messageOf } from '../../../shared/model/errors';
import type { Spec } from '../../../shared/model/spec';
import type { Check } from '../../../shared/protocol/calls';
import { exitCodeOf, findProgram } from '../../system/run';
import { emptySandboxArguments } from './bubblewrap';
import { DEFAULT_IMAGE, findEngine } from './container-engine';
import { redirectBubblewrap, redirectContainer } from './redirect';

const ANY_PORTS = { tcp: 40_000, dns: 40_000 };

async function tryBubblewrap(): Promise<void> {
  const args = [...(await emptySandboxArguments()), '/bin/sh', '-c', 'echo; read end'];
  const child = spawn((await findProgram('bwrap')) ?? 'bwrap', args, { env: {}, stdio: ['pipe', 'pipe', 'ignore'] });
  const exited = exitCodeOf(child);
  try {
    await Promise.race([once(child.stdout, 'data'), exited]);
    await redirectBubblewrap(ANY_PORTS, child.pid ?? 0);
  } finally {
    child.stdin.destroy();
    await exited;
  }
}

async function tryContainer(image = DEFAULT_IMAGE): Promise<void> {
  await redirectContainer(ANY_PORTS, { engine: (await findEngine(image)).name, image, network: 'none' });
}

/** Puts the redirect rules into a real, empty sandbox. For a host whose sandboxes are known to start. */
export async function checkNetwork({ isolation, image }: Pick<Spec, 'isolation' | 'image'>): Promise<Check> {
  const name = 'network';
  const isContainer = isolation === 'container';
  try {
    await (isContainer ? tryContainer(image) : tryBubblewrap());
    return { name, status: 'ok', detail: 'names and plain TCP work for any program' };
  } catch (error) {
    return {
      name,
      status: 'warn',
      detail: `only for programs that use HTTP_PROXY, and for --allow HOST:PORT (${messageOf(error)})`,
      fix: `Plain TCP needs perl ${isContainer ? 'in the image' : 'on the host'}, and the kernel modules nft_chain_nat, nft_nat and nft_ct.`,
    };
  }
}
