// The use cases. The fronts (app/, cli/, main/, mcp/) reach the engine, the store and the hosts only through this file.

// Starting and ending
export type { HostKey, SshQuestions } from '../hosts';
export { releaseHosts, releaseHostsWithin } from './close';
export { createEngine, defaultHome } from './create-engine';
export type { Engine } from './engine';
export { whileNothingMoves } from '../store/repos';

// Handing off
export { unknownFallbackWarnings } from './handoff/fallback';
export { finishHistory } from './handoff/history';
export { type HandoffRequest, previewHandoff, withObstacles } from './handoff/plan';
export { type RehearsalReport, standingRequest } from './handoff/rehearse';
export { runHandoff, runRehearsal } from './handoff/run';
export { useGuardConnections } from './auto/shared-connection';
export type { ProgressReporter } from './handoff/send-pack';

// Automatic handoff
export { reviveBackgroundGuard, startBackgroundGuard } from './auto/background-guard';
export { askGuard, type GuardStatus } from './auto/guard-client';
export { type AutoOffer, NIGHT_MS, offerAuto } from './auto/offer';
export { turnAutoOff, turnAutoOn } from './auto/on-off';
export { type AutoStatus, autoStatus } from './auto/status';
export { answerHook } from './auto/windows-fence';

// An agent handing itself off
export { runMover } from './self-handoff/mover';
export { allowSelfHandoff, denySelfHandoff, requestSelfHandoff, selfHandoffStatus } from './self-handoff/request';

// Bringing work back, keeping it here, and undoing
export { keepHere, revokeKept } from './ownership/keep';
export { workThatIsAway } from './return/away';
export { bringBack } from './return/bring-back';
export { everyHistory, historyOf } from './return/history';
export { returnIfClean } from './return/automatic';
export { changesIn, diffOfFile } from './return/changes';
export { markConflictsResolved } from './return/conflicts';
export { previewReturn } from './return/preview';
export { returnedSessions, wayToResume } from './return/review';
export { undoReturn } from './return/undo';

// Finding and watching sandboxes
export type { SandboxHandle } from '../hosts';
export { readSpending } from '../store/ledger';
export { Overview, recentRepos } from './overview';
export { findRecord, findSandbox, type SandboxSelector } from './sandboxes/find';
export { listSandboxIds } from './sandboxes/ids';
export { listSandboxes } from './sandboxes/list';
export { currentView, readLog, sandboxStatus, waitForAgent } from './sandboxes/watch';

// Controlling a sandbox, and working inside it
export { copyFromSandbox, copyToSandbox, execIn } from './sandboxes/access';
export { changeNetwork, pauseSandbox, removeSandbox, resumeSandbox, stopSandbox } from './sandboxes/control';
export { answerQuestion, cancelInstruction, extendSandbox, openTerminal, sendPrompt } from './sandboxes/conversation';
export { viewAfter } from './sandboxes/change';
export { linkTo } from './sandboxes/link';
export { forwardPort, listPorts, type PortForward } from './sandboxes/ports';
export { recoverSandbox, type RecoveryRequest } from './sandboxes/recover';

// A terminal that follows its session
export * from './follow';

// Hosts
export { sshAliases } from '../hosts';
export { findHost } from '../store/hosts';
export { checkNamedHost, replaceAccountKey, setIsFallback } from './setup/host-by-name';
export { addHost, editHost, listHosts, removeHost, setDefaultHost, setFallback, setUpHost } from './setup/hosts';

// Keys and settings
export { listForgeTokens } from '../store/forge-tokens';
export { listKeys, onlyPlatformOf, removeKey } from '../store/keys';
export { saveDefaults } from './setup/defaults';
export { removeForgeToken, setForgeToken } from './setup/forge-tokens';
export { signIn, signOut } from './setup/logins';
export { registerMcp } from './setup/mcp-entries';
export { setKey } from './setup/set-key';

// Notifications
export { listNotifyTargets } from '../store/notify-targets';
export { addNotifyTarget, ntfyTopicUrl, removeNotifyTarget, testNotifyTargets } from './notify/targets';

// The log, diagnosis and uninstalling
export { log } from '../store/log';
export { readNotices, saveNotices, type StoredNotices } from '../store/notices';
export { takeMessages } from '../store/messages';
export { diagnose, retryRefusedKeys } from './setup/doctor';
export { makeReport } from './setup/report';
export { describeRoundTrips, planRoundTrips, tryRoundTrips } from './setup/round-trips';
export { requireAllHome, requireCanUninstall, uninstall } from './setup/uninstall';
