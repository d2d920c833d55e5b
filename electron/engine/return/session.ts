import type { Spec } from '../../../shared/model/spec';
import type { ReturnedWorktree, ReturningSession, SessionMove, SessionSnapshot } from '../../agents/session-import';
import type { SessionPlace } from '../../agents/session-place';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import type { Checkpoint } from '../../checkpoint/checkpoint';
import { onlyGrew, readSideFile, replaceFile, sameSideFile } from '../../checkpoint/side-files';
import type { Store } from '../../checkpoint/store';

/** The session as it was handed off, as it is on the laptop now, and as the sandbox left it. */
export interface SessionSides {
  store: Store;
  spec: Spec;
  place: SessionPlace;
  base: Checkpoint;
  /** What an earlier return of this handoff brought, which the laptop's conversation then goes on from. */
  returned?: Checkpoint;
  local: Checkpoint;
  remote: Checkpoint;
  /** The sandbox's key could not read what the laptop's account had encrypted. */
  hasForeignItems: boolean;
  worktrees: ReturnedWorktree[];
}

type CheckpointSnapshot = SessionSnapshot & { checkpoint: Checkpoint };

/** Lets an agent's definition, which knows nothing of checkpoints, read and compare the session's files in them. */
function asReturningSession(sides: SessionSides): ReturningSession<CheckpointSnapshot> {
  const { store, spec, place, base, returned, local, remote, hasForeignItems, worktrees } = sides;
  const snapshotOf = (checkpoint: Checkpoint): CheckpointSnapshot => ({
    checkpoint,
    checkpointId: checkpoint.id,
    sizes: checkpoint.manifest.files,
    read: (name, start) => readSideFile(store, checkpoint, name, start),
  });
  return {
    place,
    permissions: spec.permissions,
    handedOff: snapshotOf(base),
    common: snapshotOf(returned ?? base),
    local: snapshotOf(local),
    remote: snapshotOf(remote),
    hasForeignItems,
    worktrees,
    isSame: (first, second, name) => sameSideFile(first.checkpoint, second.checkpoint, name),
    onlyGrew: (earlier, later, name) => onlyGrew(store, earlier.checkpoint, later.checkpoint, name),
    writeFile: replaceFile,
  };
}

export const planSession = (sides: SessionSides): Promise<SessionMove> =>
  AGENT_DEFINITIONS[sides.spec.agent].planImport(asReturningSession(sides));

/** Returns the id that the sandbox's conversation has here. */
export const bringSessionHome = (sides: SessionSides, move: SessionMove): Promise<string> =>
  AGENT_DEFINITIONS[sides.spec.agent].importSession(asReturningSession(sides), move);
