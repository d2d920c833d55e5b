// Gathers an `AgentSetup` as the parts of a user's set-up are read, one after another.
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { SetupItem } from '../../shared/model/agent-setup';
import { clip, plainLine } from '../../shared/text/plain-text';
import { relativeInside } from '../system/files';
import type { Row } from '../system/json-rows';
import type { CommandNeeds } from './command-needs';
import { laptopFileName, laptopFilesAt } from './laptop-paths';
import type { SessionPlace } from './session-place';
import type { AgentSetup, SetupRequest } from './setup';
import { maskSecrets, SetupSecrets } from './setup-secrets';
import { PACKAGES_FOLDER, type SideFileRoots } from './side-folders';

const LONGEST_NAME = 200;

/** A path as the user would write it. */
export function shortPath(path: string): string {
  const inner = relativeInside(homedir(), path);
  return inner === null ? path : `~/${inner}`;
}

export const asLine = ({ kind, name }: SetupItem): SetupItem => ({ kind, name: clip(plainLine(name), LONGEST_NAME) });
const distinct = <T>(all: T[]): T[] => [...new Map(all.map((each) => [JSON.stringify(each), each])).values()];

export class SetupCollector {
  readonly secrets: SetupSecrets;
  readonly fileRoots: SideFileRoots = {};
  readonly extraFolders: string[] = [];
  readonly carried: AgentSetup['carried'] = [];
  readonly gaps: AgentSetup['gaps'] = [];
  readonly programs: AgentSetup['programs'] = [];

  constructor(
    agent: string,
    readonly place: SessionPlace,
    readonly request: SetupRequest,
  ) {
    // Two sessions in one folder may have been started with different secrets for one server.
    const flags = maskSecrets(request.launchArguments?.join(' ') ?? '');
    this.secrets = new SetupSecrets(`${agent}:${place.cwd}:${flags}`, request.namedVariables);
  }

  leave(item: SetupItem, reason: string, { fix, isRule = false }: { fix?: string; isRule?: boolean } = {}): void {
    this.gaps.push({ ...item, reason, ...(fix && { fix }), isRule });
  }

  /** Sends a file or a folder for `item`. If it can't travel, that is a gap, and the result is false. */
  async send(path: string, item: SetupItem): Promise<boolean> {
    const { roots, problem } = await laptopFilesAt(path);
    Object.assign(this.fileRoots, roots);
    if (problem) this.leave(item, problem);
    return !problem;
  }

  /** Sends what the command of `item` needs. If it can't work in a sandbox, that is a gap, and the result is false. */
  async sendNeeds(needs: CommandNeeds, item: SetupItem, isRule: boolean): Promise<boolean> {
    const files = await Promise.all(needs.files.map((path) => laptopFilesAt(path)));
    const packages = await Promise.all(needs.packageFolders.map((path) => laptopFilesAt(path, { withPackages: true })));
    const reason = needs.ties[0] ?? [...files, ...packages].find(({ problem }) => problem)?.problem;
    if (reason) {
      this.leave(item, reason, { isRule });
      return false;
    }
    for (const { roots } of files) Object.assign(this.fileRoots, roots);
    for (const path of needs.packageFolders.map((folder) => join(folder, PACKAGES_FOLDER)))
      this.fileRoots[laptopFileName(path)] = path;
    for (const path of needs.withheld) {
      const part = { kind: item.kind, name: `${shortPath(path)}, which is named by ${item.name}` };
      this.leave(part, 'credentials, folders of data and large files stay on this computer', { isRule });
    }
    this.programs.push(...needs.programs.map((program) => ({ program, neededBy: asLine(item), isRule })));
    return true;
  }

  result(forSandbox: Row): AgentSetup {
    return {
      forSandbox,
      fileRoots: this.fileRoots,
      secrets: this.secrets.secrets,
      providedVariables: this.secrets.providedVariables,
      extraFolders: distinct(this.extraFolders),
      carried: distinct(this.carried.map(asLine)),
      gaps: distinct(this.gaps.map((gap) => ({ ...gap, ...asLine(gap) }))),
      programs: distinct(this.programs),
    };
  }
}
