import { homedir } from 'node:os';
import { join } from 'node:path';
import { parse, type ParseError } from 'jsonc-parser';
import type { Permissions } from '../../../shared/model/agents';
import { asRow, keysAt, pick, type Row, rowsOf, textAt, textsAt } from '../../system/json-rows';
import { readJsonText } from '../../system/json-text';
import type { SessionFacts } from '../definition';
import type { SessionPlace } from '../session-place';
import { hasOwnHooks } from '../hook-file';
import { commandLineOf } from '../process-words';
import { launchLimitsOf, readLaunchLimits } from './launch-limits';
import { liveClaudes } from './live';
import { boundWorktree } from './worktree';

/** All else in settings.json stays behind: it can hold keys, and names programs that are only on the laptop. */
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
  const errors: ParseError[] = [];
  const settings = asRow(
    parse(await readJsonText(path), errors, { allowTrailingComma: true, allowEmptyContent: true }),
  );
  if (errors.length === 0) return settings;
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
      join(process.env.CLAUDE_CONFIG_DIR ? home : homedir(), '.claude.json'),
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

  if (hasOwnHooks(user)) warnings.push('Your own Claude Code hooks stay behind; the repo’s run as usual.');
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
  return {
    permissions: { mode, rules, launch, ...(usualMode && usualMode !== mode ? { usualMode } : {}) },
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
