// The part of an agent's definition that the keeper uses.
import type { SetupGap } from '../../shared/model/agent-setup';
import type { PlanFault } from '../../shared/model/payment';
import type { Answer, Question } from '../../shared/model/question';
import type { MovedSession, Spec } from '../../shared/model/spec';
import type { AgentEvent } from '../../shared/model/warden-state';
import type { AgentActivity, Layout } from '../../shared/protocol/keeper-calls';
import type { ProcessInfo } from '../system/processes';

/** What the keeper knows as it starts an agent's program for one session. */
export interface LaunchContext {
  spec: Pick<Spec, 'repo' | 'isolation' | 'network' | 'platform'>;
  /** Its `sessionId` is the one to resume. Null begins a new one. */
  session: MovedSession;
  /** The session's place among those of the sandbox. */
  position: number;
  /** All the sessions that share the agent's folder, this one included. */
  sessionsOfAgent: MovedSession[];
  /** Whether the session is in plan mode. Undefined while that is as it was on the laptop. */
  isPlanning: boolean | undefined;
  layout: Layout;
  /** The agent's own folder in the sandbox. */
  home: string;
  cwd: string;
  /** Where the sandbox has what the laptop has at an absolute path. */
  pathInSandbox: (laptopPath: string) => string;
  modelUrl: string;
  placeholderKey: string;
  /** The folder of the host's login, if the agent is to run on that. It then uses neither of the two fields above. */
  login?: string;
  /** The environment that the agent starts in. */
  env: NodeJS.ProcessEnv;
  /** The names of the user's hooks that the last rehearsal turned off. */
  hooksOff: readonly string[];
  /** For `restoreSecrets`. */
  secrets: Record<string, string>;
  /** What the agent's program prints for `--help`, since releases differ in their flags. */
  help: string;
}

export interface AgentCommand {
  args: string[];
  /** On top of the launch's. */
  env: Record<string, string>;
}

/** One process of the agent's program. */
export interface AgentJob {
  /** Undefined if it had ended before it could be read. */
  process: Promise<ProcessInfo | undefined>;
  /** Null if tmux itself was killed. All its output has been read by the time this resolves. */
  exitCode: Promise<number | null>;
  /** Writes to its standard input, if it runs on pipes. */
  write(text: string): void;
}

/** What a driver needs from the keeper. */
export interface RunHost {
  launchContext(): Promise<LaunchContext>;
  /** For the run's own files. It is empty at first. */
  readonly folder: string;
  /** Starts the agent's program on pipes. The next line is read once `onLine` has resolved. */
  startOnPipes(command: AgentCommand, onLine: (line: string) => Promise<void>): Promise<AgentJob>;
  /** Starts it on a terminal, which viewers see for as long as it runs. */
  startOnScreen(command: AgentCommand): Promise<AgentJob>;
  /** Lets the viewers go, when the UI has ended and nothing takes its place. */
  closeScreen(): void;
  /** Whether a viewer is in the middle of typing, so that the screen must not be replaced now. */
  isViewerTyping(): boolean;
  onEvents(events: readonly AgentEvent[]): Promise<void>;
  /** The driver's `status` or `requests` may have changed. */
  onChange(): void;
  /** The session that is open now. The user can open another, as with /clear. */
  onSession(id: string): Promise<void>;
  onPlanMode(isPlanning: boolean): Promise<void>;
  /** A part of the set-up that came along does not work, such as an MCP server that did not start. Only a rehearsal listens. */
  onGap?(gap: SetupGap): void;
}

export type Asked = Omit<Question, 'id'>;

/** One call of the agent's that waits for the user. */
export interface AgentRequest {
  /** At least one. */
  readonly questions: readonly Asked[];
  /** Takes an answer for each question, and takes the request out of the driver's `requests`. */
  reply(answers: readonly Answer[]): Promise<void>;
}

export interface TurnEnd {
  state: 'done' | 'failed' | 'interrupted';
  detail: string | null;
  fault?: PlanFault;
}

/** What an agent is doing, apart from its requests. `waiting` is for something that only its own UI can answer. */
export type RunStatus = Omit<AgentActivity, 'run' | 'question'>;

/** Drives one session through the agent's own protocol, for any number of turns. */
export interface AgentDriver {
  /** Resolves with the exit code once the agent has gone. */
  readonly exit: Promise<number | null>;
  /** Undefined until something has happened. */
  readonly status: RunStatus | undefined;
  /** The oldest first. */
  readonly requests: readonly AgentRequest[];
  /** Returns the id of the session that the agent has opened, and fails with the agent's own reason. */
  start(instruction: string | null): Promise<string>;
  /** Starts a turn, or adds to the one under way. False if the agent did not get the text. */
  instruct(text: string): Promise<boolean>;
  /** Between turns, after `onPlanMode(false)`: the next turn is not in plan mode. */
  leavePlanMode(): Promise<void>;
  /** Ends the turn, as Esc would. */
  interrupt(): Promise<void>;
  /** Opens the agent's own UI as soon as that cuts nothing off. */
  showUi(): Promise<void>;
  /** Ends the agent with all its commands, and leaves an open request unanswered. */
  end(): Promise<void>;
}

export interface HookTrial {
  warnings: string[];
  gaps?: SetupGap[];
  /** The user's hooks that would block all work here. Each is also a gap, so the agent starts without it only after a yes. */
  hooksOff?: string[];
}

/** An agent as the keeper runs it. */
export interface SandboxAgent {
  /** Nothing runs until the driver's `start`. */
  createDriver(host: RunHost): AgentDriver;
  /** `overridden` names the repo's settings that don't hold in the sandbox. */
  describeLaunch(launch: LaunchContext): Promise<{ skipsApprovals: boolean; overridden: string[] }>;
  /**
   * Tries the hooks that a rehearsal's commands would not reach. Fails if one of the repo's would keep the agent from working.
   * If the session has any hook, `onHasHooks` is awaited before one runs.
   */
  tryHooks(launch: LaunchContext, onHasHooks: () => Promise<void>): Promise<HookTrial>;
  /** The sessions in the agent's folder, apart from the moved ones and those that they need or started. */
  laterSessions(home: string, movedIds: readonly string[]): Promise<string[]>;
}
