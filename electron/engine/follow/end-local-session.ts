import { AGENT_TITLES, type AgentName } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { SECOND } from '../../../shared/text/quantities';
import { linesAboveCursor, RESTORE_TERMINAL } from '../../../shared/text/terminal-codes';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import type { SessionPlace } from '../../agents/session-place';
import { type Follower, liveFollowers, saveFollower } from '../../store/followers';
import { readRecord } from '../../store/records';
import { logIgnored } from '../../system/debug-log';
import { endProcess, type ProcessInfo, processInfo } from '../../system/processes';
import { type ProcessTerminal, terminalOf, writeToTerminal } from '../../system/tty';
import type { Engine } from '../engine';
import { followCommand } from './follow-command';

const GRACE_MS = 10 * SECOND;
/** Between `lidhop claude` and the agent's UI there can be a version manager's shim, a script and a launcher. */
const MOST_PARENTS = 6;

export interface LeavingSession {
  agent: AgentName;
  place: SessionPlace;
  /** The sandbox that has the session, or is about to. */
  sandbox: string;
}

/** An agent's UI in a terminal of the user's. */
interface TerminalUi extends ProcessTerminal {
  process: ProcessInfo;
  /** The `lidhop claude` or `lidhop codex` that started it. */
  follower: Follower | undefined;
}

async function followerOf(home: string, ui: ProcessInfo, device: string): Promise<Follower | undefined> {
  const followers = await liveFollowers(home);
  let child: ProcessInfo | undefined = ui;
  for (let level = 0; child && followers.length > 0 && level < MOST_PARENTS; level++) {
    const parentId: number = child.parent;
    const follower = followers.find(({ pid }) => pid === parentId);
    // An agent that another agent started has a terminal of its own, or none.
    if (follower) return (await terminalOf(follower.pid))?.device === device ? follower : undefined;
    child = await processInfo(parentId);
  }
  return undefined;
}

async function terminalUis(home: string, { agent, place }: LeavingSession): Promise<TerminalUi[]> {
  const uis: TerminalUi[] = [];
  for (const process of await AGENT_DEFINITIONS[agent].uiProcesses(place)) {
    const terminal = await terminalOf(process.pid);
    if (terminal) uis.push({ ...terminal, process, follower: await followerOf(home, process, terminal.device) });
  }
  return uis;
}

/** What a terminal that doesn't follow its session is told. */
async function whatHappened(engine: Engine, { agent, sandbox, place }: LeavingSession): Promise<string[]> {
  const record = await readRecord(engine.home, sandbox);
  // A handoff by command ends the agent first, and can still fail.
  const move = record?.phase === 'preparing' ? 'is moving' : 'has moved';
  return [
    '',
    `Lidhop: this session ${move} to ${sandbox}${record ? ` on ${record.host}` : ''}.`,
    'To watch it, and carry on here when it has finished:',
    `  ${await followCommand(engine, { sandbox, agent, sessionId: place.id })}`,
    '',
  ];
}

function tryToWrite({ device, isInForeground }: TerminalUi, text: string): void {
  try {
    if (isInForeground) writeToTerminal(device, text);
  } catch (error) {
    logIgnored('write to the agent’s terminal')(error);
  }
}

async function closeUi(agent: AgentName, ui: TerminalUi): Promise<void> {
  if (AGENT_DEFINITIONS[agent].restoresTerminal) return;
  // The shell draws its prompt as soon as the UI has gone, so the terminal is restored in the moment before.
  if (!ui.follower) tryToWrite(ui, RESTORE_TERMINAL);
  if (!(await endProcess(ui.process, GRACE_MS)))
    throw new LidhopError('local_agent_running', `${AGENT_TITLES[agent]} (process ${ui.process.pid}) did not end.`);
}

/**
 * Ends the agent on this computer because its session moves, and waits until it has gone. Its terminal then follows the
 * session, or is told where that went.
 */
export async function endLocalSession(engine: Engine, leaving: LeavingSession): Promise<void> {
  const { home } = engine;
  const { agent, place, sandbox } = leaving;
  const uis = (await terminalUis(home, leaving).catch(logIgnored('find the agent’s terminal'))) ?? [];
  for (const { follower } of uis)
    if (follower)
      await saveFollower(home, { ...follower, session: { sandbox, agent, sessionId: place.id } }).catch(
        logIgnored('tell a terminal to follow its session'),
      );
  await Promise.all([...uis.map((ui) => closeUi(agent, ui)), AGENT_DEFINITIONS[agent].end(place)]);

  const plainTerminals = uis.filter(({ follower }) => !follower);
  if (plainTerminals.length === 0) return;
  const message = linesAboveCursor(await whatHappened(engine, leaving));
  for (const ui of plainTerminals) tryToWrite(ui, message);
}
