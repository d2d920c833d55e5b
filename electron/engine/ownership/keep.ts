import { hasCode, isOutOfReach, LidhopError } from '../../../shared/model/errors';
import type { SandboxRecord } from '../../../shared/model/sandbox-record';
import { isAway } from '../../../shared/rules/sandbox-record';
import { isKept, liftFence, markKept } from '../../store/fence';
import { allRecords } from '../../store/records';
import { noop } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import type { Engine } from '../engine';
import { bringBack } from '../return/bring-back';
import { reopenSession, settleNow } from './settle';

export interface KeepResult {
  id: string;
  /** Whether the sandbox has been told, and has stopped. */
  revoked: boolean;
  /** The branch with the sandbox's work, if it had done any. */
  branch: string | null;
  /** Set if it had done any, also in a plain folder, which gets no branch. */
  mergeCommand?: string | null;
  resumeCommand: string | null;
  note: string;
}

/** Stops a sandbox whose session the user has kept. What it did is fetched, and nothing of it is applied. */
export async function revoke(engine: Engine, record: SandboxRecord): Promise<KeepResult> {
  const { id } = record;
  const result = { id, revoked: true, branch: null, resumeCommand: null };
  const settled = await settleNow(engine, record);
  if (!settled || !isAway(settled)) {
    await liftFence(engine.home, id);
    return { ...result, note: `The session stays here. ${id} never took it over.` };
  }
  const confirm = (): Promise<void> => Promise.resolve();
  const { branch, mergeCommand, sessions } = await bringBack(engine, {
    id,
    cwd: '/',
    strategy: 'branch',
    keepsLocalSession: true,
    progress: noop,
    confirm,
  });
  const otherSides = sessions.flatMap(({ resumeCommand, localResumeCommand }) =>
    localResumeCommand ? resumeCommand : [],
  );
  const note = [
    `The ${sessions.length > 1 ? 'sessions stay' : 'session stays'} here, and ${id} is stopped.`,
    mergeCommand
      ? `What it had done is ${branch ? `on the branch ${branch}` : 'kept'}; to merge it: ${mergeCommand}`
      : 'It had changed no files.',
    ...otherSides.map((command) => `Its side of the conversation is kept too: ${command}`),
  ];
  return {
    ...result,
    branch,
    mergeCommand,
    resumeCommand: otherSides[0] ?? null,
    note: note.join('\n'),
  };
}

/** Lifts the fence at once, with or without the host. */
export async function keepHere(engine: Engine, record: SandboxRecord): Promise<KeepResult> {
  const { id, host, repo } = record;
  if (!repo)
    throw new LidhopError(
      'wrong_state',
      `${id} holds no session of this computer’s.`,
      'Lidhop is not holding any agent here, so carry on.',
    );
  if (!isAway(record) && record.phase !== 'standby') {
    await liftFence(engine.home, id);
    return { id, revoked: true, branch: null, resumeCommand: null, note: 'The session is here already.' };
  }
  await markKept(engine.home, id);
  await reopenSession(engine, record);
  return revoke(engine, record).catch((error: unknown) => {
    if (!isOutOfReach(error) && !hasCode(error, 'not_signed_in', 'outcome_unknown', 'busy')) throw error;
    const note = `The session stays here. ${id} is stopped as soon as ${host} answers; whatever it does until then is kept, for you to merge.`;
    return { id, revoked: false, branch: null, resumeCommand: null, note };
  });
}

/**
 * Stops the sandboxes whose sessions were kept while their host was unreachable. With no guard running, a listing does
 * this.
 */
export async function revokeKept(engine: Engine): Promise<KeepResult[]> {
  const results: (KeepResult | undefined)[] = [];
  for (const record of await allRecords(engine.home))
    if (await isKept(engine.home, record.id))
      results.push(await revoke(engine, record).catch(logIgnored(`stop ${record.id}, whose session was kept here`)));
  return results.filter((result) => result !== undefined);
}
