import { join } from 'node:path';
import type { Permissions } from '../../../shared/model/agents';
import { keysAt, pick, type Row, rowsOf, textAt, textsAt } from '../../system/json-rows';
import { readJsonText } from '../../system/json-text';
import type { SessionFacts } from '../definition';
import type { SessionPlace } from '../session-place';
import { commandLineOf } from '../process-words';
import { launchLimitsOf, readLaunchLimits } from './launch-limits';
import { liveClaudes } from './live';
import { platformOfAnswers } from './platform';
import { parseSettings, stateFile } from './setting-layers';
import { boundWorktree } from './worktree';

/** All that travels under a consent that doesn't cover the user's set-up. */
const SETTINGS_THAT_TRAVEL = [
  'model',
  'effortLevel',
  'outputStyle',
  'language',
  'alwaysThinkingEnabled',
  'attribution',
  'includeCoAuthoredBy',
];

export const modeOf = (permissions: Permissions): string =>
  /^\w+$/.exec(textAt(permissions, 'mode') ?? '')?.[0] ?? 'default';

async function readSettings(path: string, warnings: string[]): Promise<Row | undefined> {
  const settings = parseSettings(await readJsonText(path));
  if (settings) return settings;
  warnings.push(`${path} can’t be read, so the sandbox goes without its settings and permission rules.`);
  return undefined;
}

export async function claudeFacts(
  { home, repo, cwd, id }: SessionPlace,
  transcript: string | undefined,
  earlier?: Permissions,
): Promise<SessionFacts> {
  const warnings: string[] = [];
  const enteredFrom = (await boundWorktree(transcript))?.from ?? cwd;
  const [user, project, local, state, mcp, mainLocal] = await Promise.all(
    [
      join(home, 'settings.json'),
      join(cwd, '.claude', 'settings.json'),
      join(cwd, '.claude', 'settings.local.json'),
      stateFile(home),
      join(repo, '.mcp.json'),
      // A worktree has no copy of this ignored file, but the main checkout's rules hold there too.
      join(enteredFrom, '.claude', 'settings.local.json'),
    ].map((path) => readSettings(path, warnings)),
  );
  const permissionEntries = (key: string, ...files: (Row | undefined)[]): string[] => [
    ...new Set(files.flatMap((file) => textsAt(file, 'permissions', key))),
  ];

  const defaultMode = [local, user].map((file) => textAt(file, 'permissions', 'defaultMode')).find(Boolean);
  let mode = defaultMode ?? 'default';
  let model = textAt(user, 'model') ?? null;
  let addedFolders: string[] = [];
  let version: string | null = null;
  for await (const row of rowsOf(transcript, ['"permissionMode"', '"additionalWorkingDirectories"', '"modelId"'])) {
    if (row.isSidechain === true) continue;
    mode = textAt(row, 'permissionMode') ?? mode;
    version = textAt(row, 'version') ?? version;
    model = textAt(row, 'attachment', 'identity', 'modelId') ?? model;
    if (textAt(row, 'attachment', 'type') === 'environment')
      addedFolders = textsAt(row, 'attachment', 'snapshot', 'additionalWorkingDirectories');
  }

  const live = (await liveClaudes(home)).find((session) => session.id === id);
  const launch = live ? await readLaunchLimits(await commandLineOf(live.process.pid), cwd) : launchLimitsOf(earlier);
  const rules = Object.fromEntries(
    ['allow', 'ask', 'deny'].map((kind) => [
      kind,
      permissionEntries(kind, user, local, mainLocal, { permissions: launch }),
    ]),
  );
  const usualMode = defaultMode ?? textAt(project, 'permissions', 'defaultMode');
  const servers = [state, mcp].flatMap((file) => keysAt(file, 'mcpServers'));
  const platformModel = model !== null &&
    (await platformOfAnswers(transcript)) !== undefined && { platformModel: model };
  return {
    permissions: { mode, rules, launch, ...platformModel, ...(usualMode && usualMode !== mode ? { usualMode } : {}) },
    settings: pick(user, SETTINGS_THAT_TRAVEL),
    model,
    version,
    restriction: mode === 'plan' ? 'plan mode' : null,
    mcpServers: [
      ...new Set([...servers, ...[repo, cwd].flatMap((path) => keysAt(state, 'projects', path, 'mcpServers'))]),
    ],
    extraFolders: [...new Set([...addedFolders, ...permissionEntries('additionalDirectories', user, project, local)])],
    warnings,
  };
}
