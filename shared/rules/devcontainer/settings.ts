// What a sandbox takes from devcontainer.json. A feature and an image's metadata label have the same settings, and the same rules.
import * as z from 'zod';
import { shellQuote } from '../../text/shell-quote';

const commandSchema = z.union([z.string(), z.array(z.string())]);
const lifecycleSchema = z.union([commandSchema, z.record(z.string(), commandSchema)]).nullish();
const variablesSchema = z
  .record(z.string(), z.union([z.string(), z.number(), z.boolean()]).transform(String).nullable())
  .optional();

/** Parsing drops every other setting. */
export const sandboxSettingsSchema = z.object({
  containerEnv: variablesSchema,
  remoteEnv: variablesSchema,
  onCreateCommand: lifecycleSchema,
  updateContentCommand: lifecycleSchema,
  postCreateCommand: lifecycleSchema,
  postStartCommand: lifecycleSchema,
});
export type SandboxSettings = z.infer<typeof sandboxSettingsSchema>;

const COPY_FILES = 'Bring files with --include.';
const NO_PRIVILEGES = 'Reach what needs that over the network, with --allow.';
/** Each would open the host, with the way on. */
const REFUSED: Record<string, string> = {
  mounts: COPY_FILES,
  workspaceMount: 'The repo is at the same path as on this computer.',
  privileged: NO_PRIVILEGES,
  capAdd: NO_PRIVILEGES,
  securityOpt: NO_PRIVILEGES,
  runArgs: 'Use --size, --env and --allow.',
  initializeCommand: 'Move it to onCreateCommand, which runs in the sandbox.',
};

const isSet = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : Boolean(value));

export const refusal = (owner: string, setting: string, fix: string): string =>
  `${owner} asks for ${setting}, which would open the host, so the sandbox goes without it. ${fix}`;

/** A warning for each setting that is refused. `owner` begins a sentence. */
export function refusalsIn(owner: string, entry: Record<string, unknown>): string[] {
  const settings = Object.entries(REFUSED).filter(([name]) => isSet(entry[name]));
  const honoured = Object.entries(entry).filter(([name]) => !(name in REFUSED) && name !== 'customizations');
  const variables = Array.from(JSON.stringify(honoured).matchAll(/\$\{(?:localEnv|env):(\w+)/g), ([, name]) => name);
  return [
    ...settings.map(([name, fix]) => refusal(owner, `"${name}"`, fix)),
    ...[...new Set(variables)].map((name) =>
      refusal(owner, `\${localEnv:${name}}`, 'Name the variables that the sandbox should get with --env.'),
    ),
  ];
}

/** Fills in devcontainer.json's `${…}`. A variable of the host's is empty, or has its default. Any other is left for the shell. */
function substitute(text: string, repo: string, variables: ReadonlyMap<string, string>): string {
  const filled = text.replace(
    /\$\{(\w+)(?::([^:}]*)(?::([^}]*))?)?\}/g,
    (whole, kind: string, name?: string, fallback?: string) => {
      if (kind === 'localEnv' || kind === 'env') return fallback ?? '';
      if (kind === 'containerEnv') return variables.get(name ?? '') ?? fallback ?? '';
      const [isFolder, basename] = /^(?:local|container)WorkspaceFolder(Basename)?$/.exec(kind) ?? [];
      if (!isFolder) return whole;
      return basename ? repo.slice(repo.lastIndexOf('/') + 1) : repo;
    },
  );
  return filled.replaceAll('\0', '');
}

/** The sandbox has its own. */
const OWN_VARIABLES = /^(?:HOME|USER|LIDHOP_\w*|\w+_proxy)$/i;
const SETUP_VARIABLE = 'LIDHOP_DEVCONTAINER_SETUP';
const BLOCKING_COMMANDS = ['onCreateCommand', 'updateContentCommand', 'postCreateCommand'] as const;

function commandsOf(value: SandboxSettings['onCreateCommand']): string[][] {
  const commands = typeof value === 'string' || Array.isArray(value) ? [value] : Object.values(value ?? {});
  return commands.filter(isSet).map((command) => (typeof command === 'string' ? ['sh', '-c', command] : command));
}

/** The container's whole environment. `entries` are in the label's order: the image's, the features', and the repo's last. */
export function containerVariables(
  entries: readonly SandboxSettings[],
  imageVariables: readonly string[],
  repo: string,
): Map<string, string> {
  const variables = new Map(imageVariables.map((pair) => pair.split(/=(.*)/s, 2) as [string, string]));
  for (const kind of ['containerEnv', 'remoteEnv'] as const)
    for (const [name, value] of entries.flatMap((entry) => Object.entries(entry[kind] ?? {})))
      if (value !== null) variables.set(name, substitute(value, repo, variables));
  // To an engine, a name such as `AWS*` stands for the host's own variables.
  for (const name of variables.keys())
    if (!/^[a-z_]\w*$/i.test(name) || OWN_VARIABLES.test(name)) variables.delete(name);

  const linesOf = (hook: keyof SandboxSettings & `${string}Command`): string[] =>
    entries
      .flatMap((entry) => commandsOf(entry[hook]))
      .map((words) => shellQuote(...words.map((word) => substitute(word, repo, variables))));
  const script = [
    ...BLOCKING_COMMANDS.flatMap((hook) =>
      linesOf(hook).map((line) => `${line} || { echo "devcontainer.json: ${hook} failed" >&2; exit 1; }`),
    ),
    // It is often a server, which never ends.
    ...linesOf('postStartCommand').map((line) => `${line} </dev/null >>/tmp/postStartCommand.log 2>&1 &`),
  ];
  return variables.set(SETUP_VARIABLE, script.join('\n'));
}

/**
 * A sandbox's set-up: the lifecycle commands, and then the repo's usual `script`, even if they failed. Only the host knows the
 * commands, since features add to them. Where the image could not be built, there are none.
 */
export function withLifecycle(devcontainer: string | undefined, script: string | null): string | null {
  if (devcontainer === undefined) return script;
  const usual = script === null ? [] : [shellQuote('sh', '-ec', script)];
  return [`# ${devcontainer}`, `code=0; sh -c "$${SETUP_VARIABLE}" || code=$?`, ...usual, 'exit $code'].join('\n');
}
