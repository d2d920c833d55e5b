import { join } from 'node:path';
import type { AgentName } from '../../../shared/model/agents';
import type { AgentStep } from '../../../shared/rules/repeated-steps';
import { SESSION_PREFIX } from '../../agents/definition';
import type { ReturningSession, SessionMove, SessionSnapshot } from '../../agents/session-import';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import type { Checkpoint } from '../../checkpoint/checkpoint';
import { onlyGrew, readSideFile, replaceFile, sameSideFile } from '../../checkpoint/side-files';
import type { Store } from '../../checkpoint/store';

/** The session as it was handed off, as it is on the laptop now, and as the sandbox left it. */
export interface SessionSides extends Pick<
  ReturningSession,
  'place' | 'permissions' | 'hasForeignItems' | 'worktrees' | 'notice' | 'labels'
> {
  store: Store;
  agent: AgentName;
  base: Checkpoint;
  /** What an earlier return of this handoff brought, which the laptop's conversation then goes on from. */
  returned?: Checkpoint;
  local: Checkpoint;
  remote: Checkpoint;
  /** Where what only the laptop's version had is saved. */
  asideFolder: string;
}

type CheckpointSnapshot = SessionSnapshot & { checkpoint: Checkpoint };

/** Lets an agent's definition, which knows nothing of checkpoints, read and compare the session's files in them. */
function asReturningSession(sides: SessionSides): ReturningSession<CheckpointSnapshot> {
  const { store, base, returned, local, remote, asideFolder } = sides;
  const snapshotOf = (checkpoint: Checkpoint): CheckpointSnapshot => ({
    checkpoint,
    checkpointId: checkpoint.id,
    sizes: checkpoint.manifest.files,
    read: (name, start) => readSideFile(store, checkpoint, name, start),
  });
  return {
    ...sides,
    handedOff: snapshotOf(base),
    common: snapshotOf(returned ?? base),
    local: snapshotOf(local),
    remote: snapshotOf(remote),
    isSame: (first, second, name) => sameSideFile(first.checkpoint, second.checkpoint, name),
    onlyGrew: (earlier, later, name) => onlyGrew(store, earlier.checkpoint, later.checkpoint, name),
    writeFile: replaceFile,
    setAside: (name, bytes) => replaceFile(join(asideFolder, name.slice(SESSION_PREFIX.length)), bytes),
  };
}

export const planSession = (sides: SessionSides): Promise<SessionMove> =>
  AGENT_DEFINITIONS[sides.agent].planImport(asReturningSession(sides));

export const stepsOf = (sides: SessionSides, end: 'local' | 'remote'): Promise<AgentStep[]> =>
  AGENT_DEFINITIONS[sides.agent].stepsSince(asReturningSession(sides), end);

/** Returns the id that the sandbox's conversation has here. */
export const bringSessionHome = (sides: SessionSides, move: SessionMove): Promise<string> =>
  AGENT_DEFINITIONS[sides.agent].importSession(asReturningSession(sides), move);
