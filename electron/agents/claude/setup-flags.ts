// The flags that a session was started with. They come along, but for those named here.
import { resolve } from 'node:path';
import type { SetupItem } from '../../../shared/model/agent-setup';
import type { ParsedFlag } from '../command-line';
import { commandLineOf } from '../process-words';
import { secretsGap } from '../setup-secrets';
import type { CarriedFlag } from './carried-setup';
import { CLAUDE_SYNTAX, MODE_FLAGS } from './flag-syntax';
import { hasFlag } from './launch-flags';
import { liveClaudes } from './live';
import { readJsonFlag, type SetupSources } from './setting-layers';

const names = (list: string): string[] => list.split(/\s+/);

/** Another part of the launch has their effect. A resumed session keeps its last model. */
const APPLIED_ELSEWHERE = [
  ...Object.keys(MODE_FLAGS),
  ...names(`--add-dir --allow-account-switch --allow-dangerously-skip-permissions --disallowedTools --disallowed-tools
    --mcp-config --model --plugin-dir --plugin-url --restricted --settings --strict-mcp-config --tools`),
];
/** They change only what this computer shows or logs. */
const DISPLAY_ONLY = names(
  '-d --debug --debug-file --no-chrome --remote-control-session-name-prefix --teammate-mode --verbose',
);
const STAYS_BEHIND: Partial<Record<string, string>> = {
  '--chrome': 'it drives the browser on this computer',
  '--ide': 'it connects to the editor on this computer',
  '--remote-control': 'it needs your claude.ai login, which never moves',
};
export const FILE_FLAGS = ['--append-system-prompt-file', '--system-prompt-file'];

/** Where `ps` is the only source of a command line, it ends at a flag whose value is free text. */
async function nameUnreadFlags({ setup, flags }: SetupSources): Promise<void> {
  const { home, id } = setup.place;
  const live = (await liveClaudes(home)).find((session) => session.id === id);
  const line = live ? await commandLineOf(live.process.pid) : [];
  for (const text of CLAUDE_SYNTAX.texts.filter((name) => !flags.has(name)))
    if (hasFlag(line, text) || line.some((word) => word.startsWith(`${text}=`)))
      setup.leave(
        { kind: 'flag', name: `${text}, and any flags after it` },
        'this system doesn’t show where its text ends',
        {
          fix: `Start Claude Code with ${text}-file instead.`,
        },
      );
}

async function valuesToSend(
  { setup }: SetupSources,
  { name, values }: ParsedFlag,
  item: SetupItem,
): Promise<string[] | undefined> {
  const [first = ''] = values;
  if (FILE_FLAGS.includes(name)) {
    const path = resolve(setup.place.cwd, first);
    return (await setup.send(path, item)) ? [path] : undefined;
  }
  // Without the user's scope, Claude Code would skip the settings that Lidhop writes.
  if (name === '--setting-sources') return [[...new Set(['user', ...first.split(',')])].filter(Boolean).join(',')];
  // Its terminal UI takes these only as text.
  const agents = name === '--agents' ? await readJsonFlag(setup, name, first) : undefined;
  const { value, missing } = setup.secrets.hide({ agents, values: agents ? [] : values }, item);
  if (missing.length > 0) setup.gaps.push(secretsGap({ ...item, name: `a part of ${name}` }, missing));
  return agents ? [JSON.stringify(value.agents)] : value.values;
}

export async function carryFlags(sources: SetupSources): Promise<CarriedFlag[]> {
  const { setup, flags } = sources;
  const carried: CarriedFlag[] = [];
  for (const flag of flags.all) {
    const { name } = flag;
    const item: SetupItem = { kind: 'flag', name };
    const reason = STAYS_BEHIND[name];
    if (reason) setup.leave(item, reason);
    if (reason || APPLIED_ELSEWHERE.includes(name) || DISPLAY_ONLY.includes(name)) continue;
    const values = await valuesToSend(sources, flag, item);
    if (!values) continue;
    setup.carried.push(item);
    const isUnknown = !(name in CLAUDE_SYNTAX.arities) || undefined;
    carried.push(...(values.length > 0 ? values : [undefined]).map((value) => ({ name, value, isUnknown })));
  }
  await nameUnreadFlags(sources);
  return carried;
}
