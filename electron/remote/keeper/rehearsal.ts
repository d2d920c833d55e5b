import { createHash } from 'node:crypto';
import { constants } from 'node:fs';
import { copyFile, mkdir, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { AGENT_TITLES } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { joinPath } from '../../../shared/model/repo-path';
import { diffTrees } from '../../../shared/model/tree';
import type { ReceivedCheckpoint } from '../../../shared/protocol/calls';
import type { Rehearsed } from '../../../shared/protocol/keeper-calls';
import { clip } from '../../../shared/text/plain-text';
import { listSome } from '../../../shared/text/quantities';
import { AGENT_HOME_PREFIX, HOME_PREFIX } from '../../agents/definition';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { REHEARSAL_PROMPT } from '../../agents/rehearsal';
import { applyChanges } from '../../checkpoint/apply';
import type { Checkpoint } from '../../checkpoint/checkpoint';
import { mapLimited } from '../../system/async';
import { collect } from '../../system/byte-reader';
import { logIgnored } from '../../system/debug-log';
import { readText } from '../../system/files';
import { processTree, signal } from '../../system/processes';
import { removeFolder } from '../../system/remove-folder';
import type { Bytes } from '../../system/run';
import { locate, onDiskNow } from './fill';
import { definitionOf, type Keeper } from './keeper';
import { prepareLaunch } from './launch';
import { noteLine, outcomeOf, type RunProgress } from './outcome';
import { firstSessionId } from './sessions';
import { type JobOptions, runInTmux } from './tmux';

const KEPT_NOTICES = 8;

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
  return endings.flatMap((path) => [path, joinPath(spec.folder, path)]).filter((path) => work.has(path));
}

/** A hash of what a rehearsal depends on in the sandbox: the agent's program, the repo's settings, and the user's own files. */
export async function fingerprint(keeper: Keeper, base: ReceivedCheckpoint): Promise<string> {
  const checkpoint = await keeper.received.read(base);
  const own = [...checkpoint.work.keys()].filter((path) => isAgentFile('all', path));
  const named = await filesNamedIn(
    keeper,
    checkpoint,
    own.filter((path) => isAgentFile('settings', path)),
  );
  const userFiles = [...checkpoint.files].filter(
    ([name]) => name.startsWith(HOME_PREFIX) || (name.startsWith(AGENT_HOME_PREFIX) && !name.includes('/memories/')),
  );
  const { size, ctimeMs } = await stat(keeper.layout.agentProgram);
  const parts = [[...own, ...named].sort().map((path) => [path, checkpoint.work.get(path)]), userFiles, size, ctimeMs];
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
}

/** The keeper with a copy of the agent's own folder. Only what came from the laptop is copied: an agent's own indexes may name paths. */
async function withCopiedSession(keeper: Keeper, checkpoint: Checkpoint, agentHome: string): Promise<Keeper> {
  const { spec, layout } = keeper;
  const copy = {
    ...keeper,
    layout: { ...layout, agentHome },
    spec: { ...spec, agentHome: spec.agentHome === layout.agentHome ? agentHome : spec.agentHome },
  };
  await mkdir(agentHome, { recursive: true });
  const names = Object.keys(checkpoint.manifest.files).filter((name) => !name.startsWith(HOME_PREFIX));
  await mapLimited(names, async (name) => {
    const [from, to] = await Promise.all([locate(keeper, name), locate(copy, name)]);
    if (!from || !to) return;
    await mkdir(dirname(to), { recursive: true });
    await copyFile(from, to, constants.COPYFILE_FICLONE);
  });
  return copy;
}

/** Returns the agent's reason for ending, if it ended by itself before `over`. */
async function runAgent(keeper: Keeper, options: JobOptions, over: Promise<unknown>): Promise<string | null> {
  const progress: RunProgress = {};
  const notices: string[] = [];
  let opened: string | undefined;
  const onLine = (line: string): Promise<void> => {
    const parsed = definitionOf(keeper).parseLine(line);
    noteLine(progress, parsed);
    opened ??= parsed.sessionId;
    for (const { kind, text } of parsed.events ?? []) {
      if (kind === 'notice') notices.push(text);
      if (notices.length > KEPT_NOTICES) notices.shift();
    }
    return Promise.resolve();
  };
  const job = await runInTmux({ ...options, input: REHEARSAL_PROMPT, onLine });
  const hasEnded = await Promise.race([job.exitCode.then(() => true), over.then(() => false)]);
  const running = hasEnded ? undefined : await job.process;
  // Killed, not asked to end, so that the repo's hooks don't announce the end of a session.
  for (const pid of running ? await processTree([running.pid]) : []) signal(pid, 'SIGKILL');
  const exitCode = await job.exitCode;
  if (opened !== undefined && opened !== (firstSessionId(keeper) ?? opened))
    throw new LidhopError(
      'rehearsal_failed',
      `In a rehearsal, ${AGENT_TITLES[keeper.spec.agent]} opened another session.`,
    );
  if (!hasEnded) return null;
  const reason = progress.finished?.failure ?? notices.join('\n').replace(/\s*Original prompt:.*/s, '');
  return clip(reason || (outcomeOf(progress, exitCode).detail ?? 'it gave no reason.'), 2000);
}

/** Starts the real agent on a copy of the session, until it ends or `input` does. The repo's files are left as they were. */
export async function rehearse(keeper: Keeper, base: ReceivedCheckpoint, input: Bytes): Promise<Rehearsed> {
  const { layout, store } = keeper;
  const folder = join(layout.keeper, 'rehearsal');
  const over = collect(input).catch(logIgnored('wait for the end of the rehearsal'));
  const checkpoint = await keeper.received.read(base);
  await removeFolder(folder);
  let before: Checkpoint | undefined;
  try {
    const copy = await withCopiedSession(keeper, checkpoint, join(folder, 'agent'));
    const { job, context, command } = await prepareLaunch(copy, {
      folder: join(folder, 'run'),
      sessionId: firstSessionId(keeper),
    });
    const { hasHooks, warnings } = await definitionOf(keeper).tryHooks(context);
    if (hasHooks) before = await onDiskNow(keeper, checkpoint);
    const overridden = `These settings of the repo’s are overridden in the sandbox: ${listSome(command.overridden, 20)}.`;
    return {
      lastWords: await runAgent(keeper, job, over),
      skipsApprovals: command.skipsApprovals,
      warnings: [...(command.overridden.length > 0 ? [clip(overridden, 2000)] : []), ...warnings.slice(0, 20)],
    };
  } finally {
    if (before) await applyChanges(store, layout.repo, diffTrees((await onDiskNow(keeper, before)).work, before.work));
    await removeFolder(folder);
  }
}
