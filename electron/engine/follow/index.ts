// What `lidhop claude`, `lidhop codex` and `lidhop follow` need.
export { type FollowedSession, followedSessionsIn } from '../../store/followers';
export { returnIfClean } from '../return/automatic';
export { connectIfTakenOver, watchForWake } from './after-sleep';
export { followCommand } from './follow-command';
export { type Launch, prepareReopening, type Reopening } from './reopen';
export {
  announceTerminal,
  chooseSessionToFollow,
  readAgentStart,
  restoresTerminal,
  sessionThatLeft,
  withdrawTerminal,
} from './terminal-entry';
export { findWhereabouts, type Whereabouts } from './whereabouts';
