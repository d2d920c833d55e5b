// What a built image has, lacks and asks for.
import { LidhopError } from '../../../../shared/model/errors';
import { hostProgramSchema } from '../../../../shared/model/host-programs';
import { refusalsIn, sandboxSettingsSchema } from '../../../../shared/rules/devcontainer/settings';
import { SHELL_CHECKS } from '../../../../shared/rules/host-setup';
import { MINUTE } from '../../../../shared/text/quantities';
import { asRow, listAt, parseRow, type Row, textAt, textsAt } from '../../../system/json-rows';
import { run } from '../../../system/run';
import { runArguments } from '../../isolation/container';
import { type ContainerEngine, inspectImage } from '../../isolation/container-engine';
import { type BuiltImage, startFrom } from '../../isolation/devcontainer-images';

/** All of it becomes arguments of the engine. */
const LONGEST_SETTINGS = 100_000;
const USABLE = 'usable';

/** Prints the programs that are missing or too old, and last whether the agents and Lidhop's own copies would run. */
const PROBE = [
  `case "$(node -v)" in ${SHELL_CHECKS.nodeVersions}) ;; *) echo node;; esac`,
  `{ ${SHELL_CHECKS.git}; } >/dev/null || echo git`,
  'tmux -V >/dev/null || echo tmux',
  `[ -x /bin/bash ] && { ${SHELL_CHECKS.glibc}; } && echo ${USABLE}`,
].join('\n');

/** The label has one entry, or a list: the base image's, each feature's, and last the repo's own. */
function metadataOf(details: Row | undefined): Row[] {
  const label = textAt(details, 'Config', 'Labels', 'devcontainer.metadata') ?? '[]';
  return listAt(parseRow(`{"entries": [${label}]}`), 'entries')
    .flat()
    .map(asRow)
    .filter((entry) => entry !== undefined);
}

function ownerOf(entry: Row): string {
  const id = textAt(entry, 'id');
  return id === undefined ? 'The image of devcontainer.json' : `The feature ${id}`;
}

export async function examineImage(
  hostFolder: string,
  engine: ContainerEngine,
  tag: string,
  ownSettings: Row,
): Promise<BuiltImage> {
  const details = await inspectImage(engine, tag);
  const entries = metadataOf(details);
  const image: BuiltImage = {
    id: textAt(details, 'Id') ?? '',
    variables: textsAt(details, 'Config', 'Env'),
    settings: [...entries, ownSettings].flatMap((entry) => sandboxSettingsSchema.safeParse(entry).data ?? []),
    lacking: [],
    warnings: [...new Set(entries.flatMap((entry) => refusalsIn(ownerOf(entry), entry)))],
  };
  if (JSON.stringify(image).length > LONGEST_SETTINGS)
    throw new LidhopError('too_large', 'its variables and commands are too long.', 'Move the commands into a script.');
  // devcontainer.json may have changed the PATH.
  const { variables } = await startFrom(hostFolder, image, '/');
  const args = [
    ...runArguments(engine),
    ...variables.map((pair) => `--env=${pair}`),
    '--entrypoint=/bin/sh',
    image.id,
    '-c',
    PROBE,
  ];
  const lines = (await run(engine.name, args, { timeoutMs: MINUTE })).stdout.toString().split('\n');
  if (!lines.includes(USABLE))
    throw new LidhopError(
      'isolation_unavailable',
      'its image lacks bash or a recent glibc, which the agents need.',
      'Start from Debian, Ubuntu or Fedora.',
    );
  return { ...image, lacking: hostProgramSchema.options.filter((program) => lines.includes(program)) };
}
