// How an agent's definition describes the user's set-up of it: hooks, MCP servers, plugins, instructions and settings.
import type { SetupGap, SetupItem } from '../../shared/model/agent-setup';
import type { NetworkPolicy } from '../../shared/model/network-policy';
import type { Row } from '../system/json-rows';

export interface SetupRequest {
  /** For a linked worktree, the repo that it was made from. */
  mainRepo: string;
  /** The session's command line, if it is known. */
  launchArguments: readonly string[] | undefined;
  /** The variables that the user named with --env. Only their secrets may move. */
  namedVariables: readonly string[];
  network: NetworkPolicy;
}

/** A program that a part of the set-up starts by its name, and that the sandbox therefore has to have. */
export interface ProgramNeed {
  program: string;
  neededBy: SetupItem;
  isRule: boolean;
}

export interface AgentSetup {
  /** Goes into the spec as `agentSetup`, for this agent's own code in the sandbox. It holds no secret. */
  forSandbox: Row;
  /** The files and folders to send, as `sideFilesUnder` takes them. */
  fileRoots: Record<string, string>;
  /** The named secrets, by the variable that takes each to the sandbox. See setup-secrets.ts. */
  secrets: Record<string, string>;
  /** The names in `namedVariables` whose values came from the agent's settings, so the environment needn't have them. */
  providedVariables: string[];
  /** The real paths of the other folders that the agent may work in. */
  extraFolders: string[];
  carried: SetupItem[];
  gaps: SetupGap[];
  programs: ProgramNeed[];
}

export const NO_SETUP: AgentSetup = {
  forSandbox: {},
  fileRoots: {},
  secrets: {},
  providedVariables: [],
  extraFolders: [],
  carried: [],
  gaps: [],
  programs: [],
};
