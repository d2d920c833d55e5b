import { resolve, sep } from 'node:path';
import { AGENT_TITLES } from '../../../shared/model/agents';
import { type Host, hostFacts, keepsKeys, LOCAL_CAVEAT } from '../../../shared/model/host';
import { hasNoHistory } from '../../../shared/model/manifest';
import { isOnPlan, PLATFORM_AGENT } from '../../../shared/model/payment';
import type { SideFile } from '../../../shared/model/side-file';
import { type FileChange, MODE } from '../../../shared/model/tree';
import { isEnvFile, STAYS_BEHIND_REASONS } from '../../../shared/rules/file-kinds';
import { isGenerated } from '../../../shared/rules/generated-files';
import { listSome } from '../../../shared/text/quantities';
import type { HandoffPreview } from '../../../shared/view/handoff-views';
import { keyNote, planNotes } from '../../../shared/view/payment-text';
import { shortSessionId } from '../../../shared/view/short-forms';
import { MCP_NAME, SESSION_PREFIX } from '../../agents/definition';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { type Capture, checkBytes } from '../../checkpoint/capture';
import { encodePath } from '../../checkpoint/git/path-bytes';
import { historyBytes, uncommittedChanges } from '../../checkpoint/survey';

import { providerFor } from '../../models/registry';
import { mapLimited } from '../../system/async';
import { relativeInside } from '../../system/files';
import { describeExtraFolder, extraFilesOf, surveyExtraFolders } from '../extra-folders/survey';
import { type HandoffContents, isSessionFile } from './contents';
import { setupsOf } from './read-setups';
import { secretIn } from './secret-scan';
import type { DescribedSession, DescribedSessions } from './session-spec';

/** What there is to say about the files of a handoff. */
export type Inventory = Pick<
  HandoffPreview,
  'moves' | 'staysBehind' | 'bytes' | 'sessionFiles' | 'userFiles' | 'hasHistory' | 'extraFolders' | 'warnings'
> & {
  /** The repo's files that look like secrets. */
  suspects: string[];
  /** The same of the files from outside it. */
  sideSuspects: string[];
  historyBytes: number;
};

function staysBehind(
  { repo, sessions, selection, setupFilter }: HandoffContents,
  { checkpoint }: Capture,
): HandoffPreview['staysBehind'] {
  const left = new Map(checkpoint.manifest.leftBehind.map(({ path, reason }) => [path, STAYS_BEHIND_REASONS[reason]]));
  const ofSetup = setupsOf(sessions).flatMap(({ files }) =>
    files.flatMap(({ path }) => relativeInside(repo.root, path) ?? []),
  );
  const taken = [...selection.alsoTake, ...ofSetup];
  // What an agent's ignored settings file says goes along in its set-up.
  const isSettings = (path: string): boolean =>
    sessions.some(({ agent, setup }) => setup && AGENT_DEFINITIONS[agent].repoFiles.settings.test(path));
  const isIncluded = (path: string): boolean =>
    path.endsWith('/')
      ? taken.some((inner) => inner.startsWith(path))
      : checkpoint.work.has(path) || ofSetup.includes(path) || isSettings(path);
  for (const path of selection.ignored.filter((name) => !left.has(name) && !isIncluded(name))) {
    const reason = hasNoHistory(checkpoint.manifest.repos[0]) && isGenerated(path) ? 'generated' : 'ignored';
    left.set(path, STAYS_BEHIND_REASONS[isEnvFile(path) ? 'env' : reason]);
  }
  for (const path of setupFilter?.withheld ?? []) left.set(path, STAYS_BEHIND_REASONS.secret);
  return Array.from(left, ([path, reason]) => ({ path, reason })).sort(
    (a, b) => Number(isEnvFile(b.path)) - Number(isEnvFile(a.path)),
  );
}

async function secretWarnings(
  root: string,
  { checkpoint }: Capture,
  moves: FileChange[],
  sideFiles: SideFile[],
): Promise<Pick<Inventory, 'warnings' | 'suspects' | 'sideSuspects'>> {
  const files = moves
    .map((move) => move.path)
    .filter((path) => checkpoint.work.has(path) && checkpoint.work.get(path)?.mode !== MODE.symlink)
    .concat([...extraFilesOf(checkpoint).keys()]);
  const kinds = await mapLimited(files, (path) => secretIn(path, encodePath(resolve(root, path)), true));
  const suspects = files.flatMap((path, position) => (kinds[position] ? [`${path} (${kinds[position]})`] : []));
  const distinct = [...new Map(sideFiles.map((file) => [file.path, file])).values()];
  const sideKinds = await mapLimited(distinct, ({ name, path }) => secretIn(name, path, !isSessionFile(name)));
  for (const [position, { name, path }] of distinct.entries()) {
    const kind = sideKinds[position];
    if (kind) suspects.push(`${isSessionFile(name) ? 'the conversation in ' : ''}${path} (${kind})`);
  }
  return {
    warnings: suspects.length > 0 ? [`These move, and look as if they hold a secret: ${listSome(suspects, 20)}.`] : [],
    suspects: files.filter((_, position) => kinds[position]),
    sideSuspects: distinct.flatMap(({ name, path }, position) =>
      sideKinds[position] && !isSessionFile(name) ? path : [],
    ),
  };
}

function repoWarnings({ repos }: Capture): string[] {
  const inner = repos[0] && hasNoHistory(repos[0].state) ? repos.slice(1).map(({ state }) => state.path) : [];
  return [
    ...(inner.length > 0
      ? [`These git repos in the folder move too, with their history: ${listSome(inner, 20)}.`]
      : []),
    ...repos.flatMap(({ state: { path, operation, partial, filtered } }) => [
      ...Array.from(
        new Set(filtered.map(({ filter }) => filter)),
        (name) =>
          `Files under the filter "${name}" move as they are on disk. The sandbox can’t run that filter on new contents.`,
      ),
      ...(operation ? [`A ${operation} is under way${path && ` in ${path}`}, and moves as it stands.`] : []),
      ...(partial ? [`${path || 'This'} is a partial clone: the sandbox gets only the objects that you have.`] : []),
    ]),
  ];
}

/** A folder of the agents' set-up, such as a plugin's, stands for its files. */
function userFilesIn({ sessions }: HandoffContents, sideFiles: SideFile[]): string[] {
  const roots = setupsOf(sessions).flatMap(({ fileRoots }) => Object.values(fileRoots));
  const paths = sideFiles.flatMap(({ name, path }) => (isSessionFile(name) ? [] : path));
  return [...new Set(paths.map((path) => roots.find((root) => path.startsWith(root + sep)) ?? path))];
}

export async function takeInventory(
  contents: HandoffContents,
  capture: Capture,
  sideFiles: SideFile[],
): Promise<Inventory> {
  const { limits } = contents.settings;
  const sum = (sizes: number[]): number => sizes.reduce((total, size) => total + size, 0);
  const [moves, histories] = await Promise.all([
    uncommittedChanges(capture),
    Promise.all(capture.repos.map((repo) => historyBytes(repo, limits.bytes))),
  ]);
  const history = sum(histories);
  const repoBytes = history + sum(moves.map(({ path }) => capture.sizes.get(path) ?? 0));
  checkBytes(repoBytes, limits, 'The repo with its history');
  const names = sideFiles.map((file) => file.name);
  const secrets = await secretWarnings(contents.repo.root, capture, moves, sideFiles);
  const extra = await surveyExtraFolders(capture);
  return {
    moves,
    extraFolders: extra.extraFolders,
    hasHistory: !hasNoHistory(capture.checkpoint.manifest.repos[0]),
    staysBehind: [...staysBehind(contents, capture), ...extra.staysBehind],
    bytes: repoBytes + sum([...Object.values(capture.checkpoint.manifest.files), ...capture.folderSizes.values()]),
    sessionFiles: names
      .filter(isSessionFile)
      .map((name) => (name.startsWith(SESSION_PREFIX) ? name.slice(SESSION_PREFIX.length) : name)),
    userFiles: userFilesIn(contents, sideFiles),
    warnings: [...repoWarnings(capture), ...extra.extraFolders.map(describeExtraFolder), ...secrets.warnings],
    suspects: secrets.suspects,
    sideSuspects: secrets.sideSuspects,
    historyBytes: history,
  };
}

export async function sessionWarnings(
  { settings }: HandoffContents,
  { agent, place, facts, setup }: DescribedSession,
  host: Host | undefined,
  { auth, platform }: Pick<HandoffPreview, 'auth' | 'platform'>,
): Promise<string[]> {
  // The price table is large, and most commands don't need it.
  const { pricedModel } = await import('../../models/prices');
  const { model, extraFolders } = facts;
  const mcpServers = facts.mcpServers.filter((name) => name !== MCP_NAME);
  // An alias such as "opus" has no price of its own; the API's answer names the real model.
  const named = model?.replace(/\[.*\]$/, '') ?? '';
  const priced = /\d/.test(named) ? pricedModel(providerFor({ agent }), named, settings.prices) : named;
  const usesPlan = isOnPlan({ auth });
  const ownPlatform = (agent === PLATFORM_AGENT && platform) || undefined;
  const switchNote = place.id === '' || ownPlatform ? undefined : AGENT_DEFINITIONS[agent].accountSwitchNote;
  return [
    ...(usesPlan
      ? planNotes(agent, host?.name ?? 'the host')
      : [[keyNote(agent, ownPlatform), switchNote].filter(Boolean).join(' ')]),
    ...[facts.warningsByAuth?.[auth] ?? []].flat(),
    !usesPlan &&
      host !== undefined &&
      keepsKeys(host) &&
      `${host.name} keeps the key on its disk while the agent works, to resume after a restart.`,
    host !== undefined && !hostFacts(host).outlivesSleep && LOCAL_CAVEAT,
    host?.isolation === 'none' &&
      `${host.name} does not isolate: the agent can reach that account’s files and network, and its limits are advisory.`,
    !setup && mcpServers.length > 0 && `These MCP servers won’t be there: ${listSome(mcpServers, 20)}.`,
    !setup && extraFolders.length > 0 && `These extra folders won’t be there: ${listSome(extraFolders, 20)}.`,
    !usesPlan &&
      !ownPlatform &&
      priced !== named &&
      `${named} has no known price, so its cost is an estimate, at the price of ${priced}. Give its own in settings.json.`,
    ...facts.warnings,
  ].filter((warning) => warning !== false);
}

export function describeApprovals(sessions: DescribedSessions, host: Host | undefined): string {
  const usual =
    host?.isolation === 'none'
      ? 'as they are now; one that is needed makes the agent wait'
      : 'skipped inside the sandbox';
  const texts = sessions.map(({ facts: { restriction } }) => (restriction ? `${restriction} carries over` : usual));
  if (new Set(texts).size === 1) return texts[0] ?? usual;
  return sessions
    .map(({ agent, place }, position) => `${AGENT_TITLES[agent]} ${shortSessionId(place.id)}: ${texts[position] ?? ''}`)
    .join('; ');
}
