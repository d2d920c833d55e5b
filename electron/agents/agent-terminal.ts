// The part of an agent's definition that deals with the user's terminal on the laptop.
import type { ProcessInfo } from '../system/processes';
import type { SessionPlace } from './session-place';

export interface AgentTerminal {
  /** The processes that show a session to the user, by the agent's own records. Not all of them have a terminal. */
  uiProcesses(place: SessionPlace): Promise<ProcessInfo[]>;
  /** Whether its UI, when it is asked to end, leaves the terminal as it found it. */
  restoresTerminal: boolean;
  /** Whether the program, given these arguments, prints a result and exits, as it does for a script. */
  isHeadless(args: readonly string[]): boolean;
  /** Whether the arguments ask to go on with the folder's latest session. */
  continuesLatest(args: readonly string[]): boolean;
}
