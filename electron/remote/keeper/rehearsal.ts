import { createHash } from 'node:crypto';
import { constants } from 'node:fs';
import { copyFile, mkdir, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { SetupGap } from '../../../shared/model/agent-setup';
import { AGENT_TITLES } from '../../../shared/model/agents';
import { LidhopError, messageOf } from '../../../shared/model/errors';
import { joinPath } from '../../../shared/model/repo-path';
import { movedSessions } from '../../../shared/model/spec';
import { diffTrees } from '../../../shared/model/tree';
import type { ReceivedCheckpoint } from '../../../shared/protocol/calls';
import type { Rehearsed } from '../../../shared/protocol/keeper-calls';
import { clip } from '../../../shared/text/plain-text';
import { listSome } from '../../../shared/text/quantities';
import { distinctItems } from '../../../shared/view/setup-text';
import { AGENT_HOME_PREFIX, HOME_PREFIX } from '../../agents/definition';
import { killTree } from '../../agents/driving';
import { laptopPathOf } from '../../agents/laptop-paths';
import { parseOtherSessionName } from '../../agents/other-sessions';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { REHEARSAL_PROMPT } from '../../agents/rehearsal';
import type { LaunchContext, RunHost } from '../../agents/sandbox-agent';
import { applyChanges } from '../../checkpoint/apply';
import type { Checkpoint } from '../../checkpoint/checkpoint';
import { deferred, mapLimited, noop } from '../../system/async';
import { collect } from '../../system/byte-reader';
import { logIgnored } from '../../system/debug-log';
import { readText, writeJson } from '../../system/files';
import { removeFolder } from '../../system/remove-folder';
import type { Bytes } from '../../system/run';
import { locate, onDiskNow } from './fill';
import { installationOf, type Keeper } from './keeper';
import { hooksOffFile, launchContext } from './launch';
import { RunJobs } from './run-jobs';
import { sessionAt } from './sessions';

const KEPT_NOTICES = 8;
const MOST_GAPS = 50;

const asReported = (gap: SetupGap): SetupGap => ({ ...gap, name: clip(gap.name, 2000), reason: clip(gap.reason, 500) });

const isAgentFile = (kind: 'all' | 'settings', path: string): boolean =>
  Object.values(AGENT_DEFINITIONS).some(({ repoFiles }) => repoFiles[kind].test(path));

/** The repo's files that its settings mention, such as a hook's script. */
async function filesNamedIn({ layout, spec }: Keeper, { work }: Checkpoint, settings: string[]): Promise<string[]> {
  const texts = await mapLimited(settings, (path) =>
    readText(join(layout.repo, path)).catch(logIgnored(`read ${path}`)),
  );
  const words = texts.join(' ').match(/[\w@./-]+/g) ?? [];
  // A path may begin with a variable, or with the repo's own folder.
  const endings = words.flatMap((word) => word.split('/').map((_, start, parts) => parts.slice(start).join('/')));
  return endings
    .flatMap((path) => [path, ...movedSessions(spec).map(({ folder }) => joinPath(folder, path))])
    .filter((path) => work.has(path));
}

/** A hash of what a rehearsal depends on in the sandbox: the agents' programs, the repo's settings, and the user's own files. */
export async function fingerprint(keeper: Keeper, base: ReceivedCheckpoint): Promise<string> {
  const checkpoint = await keeper.received.read(base);
  const own = [...checkpoint.work.keys()].filter((path) => isAgentFile('all', path));
  const named = await filesNamedIn(
    keeper,
    checkpoint,
    own.filter((path) => isAgentFile('settings', path)),
  );
  const userFiles = [...checkpoint.files].filter(([fullName]) => {
    const name = parseOtherSessionName(fullName)?.name ?? fullName;
    return (
      laptopPathOf(name) ||
      name.startsWith(HOME_PREFIX) ||
      (name.startsWith(AGENT_HOME_PREFIX) && !name.includes('/memories/'))
    );
  });
  const programs = await mapLimited(Object.values(keeper.layout.agents), async ({ program }) => {
    const { size, ctimeMs } = await stat(program);
    return [size, ctimeMs];
  });
  const parts = [[...own, ...named].sort().map((path) => [path, checkpoint.work.get(path)]), userFiles, programs];
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
}

/** The keeper with a copy of the agent's own folder. Only what came from the laptop is copied: an agent's own indexes may name paths. */
async function withCopiedSession(
  keeper: Keeper,
  checkpoint: Checkpoint,
  position: number,
  home: string,
): Promise<Keeper> {
  const { layout } = keeper;
  const { agent, sessionId } = sessionAt(keeper, position);
  // A rehearsal's calls go to the warden, which must never be sent a login.
  const agents = { ...layout.agents, [agent]: { ...installationOf(keeper, agent), home, login: undefined } };
  const copy = { ...keeper, layout: { ...layout, agents } };
  await mkdir(home, { recursive: true });
  const isNeeded = (name: string): boolean =>
    laptopPathOf(name) !== undefined || parseOtherSessionName(name)?.id === (position === 0 ? undefined : sessionId);
  await mapLimited(Object.keys(checkpoint.manifest.files).filter(isNeeded), async (name) => {
    const [from, to] = await Promise.all([locate(keeper, name), locate(copy, name)]);
    if (!from || !to || from === to) return;
    await mkdir(dirname(to), { recursive: true });
    await copyFile(from, to, constants.COPYFILE_FICLONE);
  });
  return copy;
}

/** Returns the agent's reason for ending, if it ended by itself before `over`. */
async function runAgent(
  launch: LaunchContext,
  jobs: RunJobs,
  folder: string,
  over: Promise<unknown>,
  onGap: (gap: SetupGap) => void,
): Promise<string | null> {
  const { agent, sessionId } = launch.session;
  const notices: string[] = [];
  const stopped = deferred<string>();
  const host: RunHost = {
    folder,
    launchContext: () => Promise.resolve(launch),
    startOnPipes: (command, onLine) => jobs.start(command, onLine),
    startOnScreen: (command) => jobs.start(command),
    closeScreen: noop,
    isViewerTyping: () => false,
    onSession: () => Promise.resolve(),
    onPlanMode: () => Promise.resolve(),
    onGap,
    onEvents(events) {
      notices.push(...events.filter(({ kind }) => kind === 'notice').map(({ text }) => text));
      notices.splice(0, notices.length - KEPT_NOTICES);
      return Promise.resolve();
    },
    onChange() {
      const { status, requests } = driver;
      // The model's stand-in learns from the refusal that the command needs an approval.
      requests[0]?.reply([{ kind: 'deny' }]).catch(logIgnored('refuse a rehearsal’s command'));
      if (status && status.state !== 'working') stopped.resolve(status.detail ?? '');
    },
  };
  const driver = AGENT_DEFINITIONS[agent].createDriver(host);
  void driver.exit.then(() => stopped.resolve(''));
  const opened = driver.start(REHEARSAL_PROMPT).catch((error: unknown) => stopped.resolve(messageOf(error)));
  const reason = await Promise.race([stopped.promise, over.then(() => null)]);
  // Killed, not asked to end, so that the repo's hooks don't announce the end of a session.
  for (const job of jobs.running) await killTree(await job.process);
  await driver.end();
  const id = await opened;
  if (typeof id === 'string' && id !== (sessionId ?? id))
    throw new LidhopError('rehearsal_failed', `In a rehearsal, ${AGENT_TITLES[agent]} opened another session.`);
  if (reason === null) return null;
  return clip(reason || notices.join('\n').replace(/\s*Original prompt:.*/s, '') || 'it gave no reason.', 2000);
}

/** Starts the real agent on a copy of a session, until it ends or `input` does. The repo's files are left as they were. */
export async function rehearse(
  keeper: Keeper,
  { session, placeholderKey, ...base }: ReceivedCheckpoint & { session: number; placeholderKey: string },
  input: Bytes,
): Promise<Rehearsed> {
  const { layout, store } = keeper;
  const folder = join(layout.keeper, 'rehearsal');
  const over = collect(input).catch(logIgnored('wait for the end of the rehearsal'));
  const checkpoint = await keeper.received.read(base);
  await removeFolder(folder);
  let before: Checkpoint | undefined;
  try {
    const copy = await withCopiedSession(keeper, checkpoint, session, join(folder, 'agent'));
    const moved = sessionAt(keeper, session);
    const real = await launchContext(copy, session, placeholderKey);
    // The copy counts as being at the laptop's path if the real folder is.
    const agentHome = moved.agentHome === installationOf(keeper, moved.agent).home ? real.home : moved.agentHome;
    const launch = { ...real, session: { ...moved, agentHome } };
    const definition = AGENT_DEFINITIONS[moved.agent];
    const { skipsApprovals, overridden } = await definition.describeLaunch(launch);
    const noteFiles = async (): Promise<void> => {
      before = await onDiskNow(keeper, checkpoint);
    };
    const { warnings, gaps = [], hooksOff = [] } = await definition.tryHooks(launch, noteFiles);
    await writeJson(hooksOffFile(keeper, session), { names: hooksOff });
    const overrides = `These settings of the repo’s are overridden in the sandbox: ${listSome(overridden, 20)}.`;
    const jobs = new RunJobs(copy, session, folder);
    const lastWords = await runAgent({ ...launch, hooksOff }, jobs, folder, over, (gap) => gaps.push(gap));
    return {
      lastWords,
      gaps: distinctItems(gaps).slice(0, MOST_GAPS).map(asReported),
      skipsApprovals,
      warnings: [...(overridden.length > 0 ? [clip(overrides, 2000)] : []), ...warnings.slice(0, 20)],
    };
  } finally {
    if (before) await applyChanges(store, layout.repo, diffTrees((await onDiskNow(keeper, before)).work, before.work));
    await removeFolder(folder);
  }
}
