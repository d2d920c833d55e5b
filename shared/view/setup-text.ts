// How the parts of an agent's set-up are named, to the user and to the agent.
import { SETUP_KINDS, type SetupGap, type SetupItem, type SetupKind } from '../model/agent-setup';
import { listSome, plural } from '../text/quantities';
import type { HandoffPreview, MissingVariable, ProgramView } from './handoff-views';

const KIND_NAMES: Record<SetupKind, string> = {
  instructions: 'instruction file',
  hook: 'hook',
  'mcp-server': 'MCP server',
  plugin: 'plugin',
  setting: 'setting',
  variable: 'variable',
  flag: 'flag',
  folder: 'folder',
  'git-hook': 'git hook',
  tool: 'program',
};
/** These have short names that the user knows them by. In a summary, the others are only counted. */
const NAMED_KINDS: SetupKind[] = ['mcp-server', 'plugin', 'variable', 'folder', 'git-hook'];
const MOST_NAMED = 8;

/** A consent stores this, so changing it makes every user agree again. */
export const nameOfItem = ({ kind, name }: SetupItem): string => `the ${KIND_NAMES[kind]} ${name}`;

/** A hook's name is its command, which would run into the rest of the sentence. */
export const titleOfItem = ({ kind, name }: SetupItem): string =>
  `The ${KIND_NAMES[kind]} ${kind === 'hook' ? `\`${name}\`` : name}`;

export const gapWithReason = (gap: SetupGap): string => `${nameOfItem(gap)} (${gap.reason})`;

export const describeGap = (gap: SetupGap): string =>
  `${titleOfItem(gap)} won’t be there: ${gap.reason}.${gap.fix ? ` ${gap.fix}` : ''}`;

export const rulesIn = (gaps: readonly SetupGap[]): SetupGap[] => gaps.filter(({ isRule }) => isRule);

export const rulesBeyond = (gaps: readonly SetupGap[], agreed: readonly string[]): SetupGap[] =>
  rulesIn(gaps).filter((rule) => !agreed.includes(nameOfItem(rule)));

/** Says what the user is asked to agree to. */
export const describeDroppedRules = (rules: readonly SetupGap[]): string =>
  `In the sandbox, the agent would not be held back by ${listSome(rules.map(gapWithReason), 20)}.`;

/** Sessions of one agent share most of their set-up. Of an item's several gaps, one that is a rule is kept. */
export function distinctItems<Item extends SetupItem & { isRule?: boolean }>(items: readonly Item[]): Item[] {
  const distinct = new Map<string, Item>();
  for (const item of items) {
    const earlier = distinct.get(nameOfItem(item));
    if (!earlier || (item.isRule && !earlier.isRule)) distinct.set(nameOfItem(item), item);
  }
  return [...distinct.values()];
}

/** Such as "2 hooks; MCP servers db, github; 5 settings". */
export function summarizeCarried(carried: readonly SetupItem[]): string {
  return SETUP_KINDS.flatMap((kind) => {
    const names = carried.flatMap((item) => (item.kind === kind ? item.name : []));
    if (names.length === 0) return [];
    if (!NAMED_KINDS.includes(kind)) return plural(names.length, KIND_NAMES[kind]);
    return `${KIND_NAMES[kind]}${names.length > 1 ? 's' : ''} ${listSome(names, MOST_NAMED)}`;
  }).join('; ');
}

function joinNames(names: readonly string[]): string {
  if (names.length < 2 || names.length > MOST_NAMED) return listSome(names, MOST_NAMED);
  return `${names.slice(0, -1).join(', ')} and ${names.at(-1) ?? ''}`;
}

const withVerb = (names: readonly string[]): string => `${joinNames(names)} ${names.length > 1 ? 'are' : 'is'}`;

export const INSTALL_FIX = 'Install it on the host, or with "setup" in .lidhop.json.';

/** Such as "This session ran docker, psql and uv; docker is missing there." Null if it ran nothing of note. */
export function describePrograms(programs: readonly ProgramView[], sessions = 1): string | null {
  const ran = programs.filter(({ wasRun }) => wasRun);
  if (ran.length === 0) return null;
  const having = (wanted: ProgramView['status']): string[] =>
    ran.flatMap(({ name, status }) => (status === wanted ? name : []));
  const missing = having('missing');
  const installed = having('installed');
  const unchecked = having('unchecked');
  const findings = [
    missing.length > 0 && `${withVerb(missing)} missing there`,
    installed.length > 0 && `the set-up installs ${joinNames(installed)}`,
    unchecked.length > 0 && `${withVerb(unchecked)} not checked yet`,
  ].filter((finding) => finding !== false);
  const outcome = findings.join('; ') || (ran.length > 1 ? 'all are there' : 'it is there');
  return `${sessions > 1 ? 'These sessions' : 'This session'} ran ${joinNames(ran.map(({ name }) => name))}; ${outcome}.`;
}

/** One sentence for the variables that are in the environment, and one for those in .env files. */
export function describeMissingVariables(variables: readonly MissingVariable[], most = MOST_NAMED): string[] {
  const names = variables.flatMap(({ name, file }) => (file === null ? name : []));
  const inFiles = variables.filter(({ file }) => file !== null);
  const files = [...new Set(inFiles.flatMap(({ file }) => file ?? []))];
  const flags = names.slice(0, most).map((name) => `--env ${name}`);
  return [
    names.length > 0 &&
      `The project uses ${listSome(names, most)} from your environment, which stays here (${flags.join(' ')} sends ${names.length > 1 ? 'them' : 'it'}).`,
    inFiles.length > 0 &&
      `The project has ${listSome(
        inFiles.map(({ name }) => name),
        most,
      )} in ${listSome(files)}, which ${files.length > 1 ? 'stay' : 'stays'} here (--include-env sends ${files.length > 1 ? 'them' : 'it'}).`,
  ].filter((sentence) => sentence !== false);
}

export const hasMissingProgram = (programs: readonly ProgramView[]): boolean =>
  programs.some(({ wasRun, status }) => wasRun && status === 'missing');

/** All that a sandbox will lack, in sentences, for a front that shows only text. */
export const describeDifferences = ({
  gaps,
  programs,
  missingVariables,
  sessions,
}: Pick<HandoffPreview, 'gaps' | 'programs' | 'missingVariables' | 'sessions'>): string[] => [
  ...gaps.map(describeGap),
  ...(hasMissingProgram(programs) ? [describePrograms(programs, sessions.length) ?? ''] : []),
  ...describeMissingVariables(missingVariables),
];
