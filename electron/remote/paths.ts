import { join } from 'node:path';
import type { AgentName } from '../../shared/model/agents';

export interface SandboxPaths {
  hostFolder: string;
  folder: string;
  state: string;
  variables: string;
  keptKey: string;
  outbox: string;
  log: string;
  socket: string;
  crashLog: string;
  checkpoints: string;
  /** The sandbox may read `link` and `etc`, and change only what is under `writable`. */
  link: string;
  etc: string;
  writable: string;
  /** Exists as long as the sandbox's files do. */
  marker: string;
}

export const sandboxesFolder = (hostFolder: string): string => join(hostFolder, 'sandboxes');
export const agentsFolder = (hostFolder: string): string => join(hostFolder, 'agents');

/** Holds the agent's login to the user's plan. Every sandbox on that plan shares the folder, and can write to it. */
export const loginFolder = (hostFolder: string, agent: AgentName): string => join(hostFolder, 'logins', agent);

/** Exists on a host that keeps keys. */
export const bootScript = (hostFolder: string): string => join(hostFolder, 'bin', 'resume-at-boot');

export const hostCommand = (hostFolder: string): string => join(hostFolder, 'bin', 'lidhop');

export function sandboxPaths(hostFolder: string, id: string): SandboxPaths {
  const folder = join(sandboxesFolder(hostFolder), id);
  return {
    hostFolder,
    folder,
    state: join(folder, 'state.json'),
    variables: join(folder, 'variables.v1.json'),
    keptKey: join(folder, 'key.v1.json'),
    outbox: join(folder, 'outbox.v1.json'),
    log: join(folder, 'log.v1.jsonl'),
    socket: join(folder, 'warden.sock'),
    crashLog: join(folder, 'warden.log'),
    checkpoints: join(folder, 'checkpoints'),
    link: join(folder, 'link'),
    etc: join(folder, 'etc'),
    writable: join(folder, 'box'),
    marker: join(folder, 'box', 'repo'),
  };
}

/** The file of the program that is running now. */
export const ownProgram = (): string => process.argv[1] ?? '';

export const debugLogFile = (hostFolder: string): string => join(hostFolder, 'debug.log');
