import { isatty } from 'node:tty';
import { AGENT_TITLES, type AgentName } from '../../../shared/model/agents';
import { RESTORE_TERMINAL } from '../../../shared/text/terminal-codes';
import {
  announceTerminal,
  connectIfTakenOver,
  createEngine,
  type Engine,
  followCommand,
  type FollowedSession,
  type Launch,
  prepareReopening,
  readAgentStart,
  releaseHosts,
  type Reopening,
  restoresTerminal,
  reviveBackgroundGuard,
  sessionThatLeft,
  watchForWake,
  withdrawTerminal,
} from '../../engine';
import { logIgnored } from '../../system/debug-log';
import { sshQuestions } from '../ssh-questions';
import { printNote, warn } from '../terminal';
import { runAgent, saveLineSettings } from './agent-program';
import { Follower, type FollowOutcome } from './follower';
import type { PromptLine } from './prompt-line';

const CARRY_ON_HERE = 'Carry on with the task from where it stopped.';
const ASK_AGAIN = 'Ask me again what you were waiting for.';

export const hasTerminal = (): boolean => isatty(0) && isatty(1);

/** An agent that the user called home in mid-task goes on by itself. One that stopped for any other reason waits. */
function firstPrompt({ unsent, wasCalledHome }: FollowOutcome, reopening: Reopening): string {
  const { question, wasInterrupted, undelivered } = reopening;
  if (!wasCalledHome) return unsent.join('\n\n');
  const instructions = [...undelivered, ...unsent];
  if (question !== null && unsent.length === 0) instructions.unshift(ASK_AGAIN);
  else if (wasInterrupted) instructions.unshift(CARRY_ON_HERE);
  return instructions.join('\n\n');
}

function showUnsent(texts: readonly string[]): void {
  for (const text of texts) warn(`Not sent to the agent: ${text}`);
}

/** The connections for one absence of the session. They are closed before the agent reopens. */
interface Connections {
  engine: Engine;
  /** Until this is set the agent has the terminal, so SSH can't ask anything. */
  prompt?: PromptLine;
}

function newConnections(): Connections {
  const questions = sshQuestions(false);
  const connections: Connections = {
    engine: createEngine({
      trustHostKey: async (key) => (await connections.prompt?.whileClosed(() => questions.trustHostKey(key))) ?? false,
      secret: async (text) => (await connections.prompt?.whileClosed(() => questions.secret(text))) ?? null,
    }),
  };
  return connections;
}

/** Shows the session until it is back. Returns how to open its agent here, or undefined if that is not to happen. */
async function followUntilHome(
  connections: Connections,
  followed: FollowedSession,
  launch: Launch,
): Promise<Required<Launch> | undefined> {
  const { engine } = connections;
  const follower = new Follower(engine, followed);
  connections.prompt = follower.prompt;
  await announceTerminal(engine, followed);
  printNote('\n', ['bold', `Lidhop: following this session in ${followed.sandbox}.`]);
  const leave = (): void => follower.leave();
  process.on('SIGTERM', leave).on('SIGHUP', leave);
  const outcome = await follower.run().finally(() => process.off('SIGTERM', leave).off('SIGHUP', leave));
  await releaseHosts(engine, warn);

  if (!outcome.isHere) {
    showUnsent(outcome.unsent);
    printNote('To pick the session up again: ', ['cyan', await followCommand(engine, followed)]);
    return undefined;
  }
  const reopening = await prepareReopening(engine, followed, launch);
  if (reopening.isOpenElsewhere) {
    showUnsent(outcome.unsent);
    printNote('The session is back, and is open in another terminal.');
    return undefined;
  }
  if (!reopening.hasReturned) printNote('The session stays on this computer.');
  if (!outcome.wasCalledHome) showUnsent(reopening.undelivered);
  const prompt = firstPrompt(outcome, reopening);
  return { cwd: reopening.cwd, args: [...reopening.args, ...(prompt === '' ? [] : ['--', prompt])] };
}

/** Runs the agent here and follows it there, in turns, until the user quits either. Returns the exit status. */
async function runAndFollow(
  engine: Engine,
  agent: AgentName,
  launch: Launch,
  away: FollowedSession | undefined,
): Promise<number> {
  const restoreLineSettings = saveLineSettings();
  try {
    let next = away
      ? await followUntilHome(newConnections(), away, launch)
      : { cwd: launch.cwd, args: launch.args ?? [] };
    while (next) {
      // The agent must start whatever is wrong with Lidhop's folder.
      await announceTerminal(engine, null).catch(logIgnored('announce this terminal'));
      const { args, cwd } = next;
      const connections = newConnections();
      const connect = (): void =>
        void connectIfTakenOver(connections.engine, cwd).catch(logIgnored('connect after a sleep'));
      const wakeWatch = watchForWake(connections.engine, connect);
      const status = await runAgent(agent, args, cwd).finally(() => wakeWatch.cancel());
      const left = await sessionThatLeft(engine).catch(logIgnored('read whether the session has moved'));
      if (!left) {
        connections.engine.hosts.close();
        return status;
      }
      restoreLineSettings();
      if (!restoresTerminal(agent)) process.stdout.write(RESTORE_TERMINAL);
      next = await followUntilHome(connections, left, launch);
    }
    return 0;
  } finally {
    await withdrawTerminal(engine).catch(logIgnored('withdraw this terminal'));
  }
}

/** For `lidhop follow`. */
export const followAndReopen = (engine: Engine, followed: FollowedSession, cwd: string): Promise<number> =>
  runAndFollow(engine, followed.agent, { cwd }, followed);

/** For `lidhop claude` and `lidhop codex`. In a script, this only runs the agent. */
export async function runInFollowingTerminal(agent: AgentName, args: readonly string[]): Promise<number> {
  const launch = { cwd: process.cwd(), args };
  if (!hasTerminal()) return runAgent(agent, args, launch.cwd);
  const engine = createEngine(sshQuestions(false));
  reviveBackgroundGuard(engine).catch(logIgnored('start Lidhop in the background'));
  const start = await readAgentStart(engine, agent, launch).catch(logIgnored('read which sessions are away'));
  if (start?.isHeadless) return runAgent(agent, args, launch.cwd);
  for (const session of start?.resumed ? [] : (start?.away ?? []))
    printNote([
      'dim',
      `A ${AGENT_TITLES[agent]} session of this folder is away. To follow it: ${await followCommand(engine, session)}`,
    ]);
  return runAndFollow(engine, agent, launch, start?.resumed);
}
