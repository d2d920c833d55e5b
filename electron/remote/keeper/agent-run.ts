import { LidhopError } from '../../../shared/model/errors';
import type { AgentEvent } from '../../../shared/model/warden-state';
import type { Activity } from '../../agents/session-place';
import { endProcess } from '../../system/processes';
import type { RunOutcome } from './outcome';
import type { TmuxJob } from './tmux';

const GRACE_MS = 8000;

export type RunExit = RunOutcome & { exitCode: number | null };

/** One run of the agent's program, from its start to its exit: headless, or in the agent's own terminal UI. */
export interface AgentRun {
  readonly job: TmuxJob;
  /** Whether the job's screen shows the agent's own UI. */
  readonly hasScreen: boolean;
  readonly exit: Promise<RunExit>;
  /** Gives the running agent another instruction. */
  send(prompt: string): Promise<void>;
  /** Resolves once the agent has exited. */
  end(): Promise<void>;
}

/** What a run tells while it lasts. The run waits for each call, so a slow link holds back the agent's output. */
export interface RunListener {
  onEvents(events: readonly AgentEvent[]): Promise<void>;
  /** Only from an agent that stays open when it has finished. */
  onActivity(activity: Activity): Promise<unknown>;
  /** The user has opened another session in the agent, as with /clear. */
  onSessionChange(id: string): Promise<void>;
}

export async function endJob(job: TmuxJob): Promise<void> {
  const running = await job.process;
  if (running) await endProcess(running, GRACE_MS);
}

/** For an instruction that was meant for an agent in its own terminal UI, and came after that had gone. */
export const takesNoPrompt = (): LidhopError =>
  new LidhopError('wrong_state', 'The agent’s terminal has closed.', 'Send it again.');
