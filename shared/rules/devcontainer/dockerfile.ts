// A repo's Dockerfile is never given to an engine as it is. Some instructions act on the host, outside the build's container
// and its network policy. So the file is read here, and the engine gets one plain line for each instruction that is known to be safe.
import { LidhopError } from '../../model/errors';
import { imageSchema } from '../../model/spec';

export interface Instruction {
  keyword: string;
  flags: string[];
  rest: string;
}

const PLAIN_FLAG = /^--(?:chown|chmod|from)=[\w$:{}.,/@+=-]+$/;
/** These only make a build faster, or choose the processor that it has anyway. A cache would be shared among repos. */
const DROPPED_FLAG = /^--(?:link(?:=\w+)?|platform=\S+|mount=(?:\S*,)?type=cache(?:,\S*)?)$/;
const KEPT = ['FROM', 'RUN', 'COPY', 'ADD', 'ARG', 'ENV', 'LABEL', 'USER', 'WORKDIR', 'SHELL'];
/** A sandbox has its own command and mounts. */
const DROPPED = ['CMD', 'ENTRYPOINT', 'EXPOSE', 'HEALTHCHECK', 'MAINTAINER', 'STOPSIGNAL', 'VOLUME'];
/** Podman reads these from the host's disk. */
const LOCAL_SOURCE =
  /^(?:dir|oci|oci-archive|docker-archive|docker-daemon|containers-storage|ostree|sif|tarball|atomic):|:\/\//i;

const refused = (what: string, fix: string): LidhopError =>
  new LidhopError('bad_settings', `its Dockerfile has ${what}.`, fix);

function logicalLines(text: string): string[] {
  const lines = [''];
  for (const line of text.split(/\r\n?|\n/).filter((each) => !/^\s*(?:#|$)/.test(each))) {
    const isContinued = line.trimEnd().endsWith('\\');
    lines.push((lines.pop() ?? '') + (isContinued ? line.trimEnd().slice(0, -1) : line));
    if (!isContinued) lines.push('');
  }
  return lines.map((line) => line.trim()).filter(Boolean);
}

function requireSafe({ keyword, flags, rest }: Instruction): void {
  const flag = flags.find(
    (each) =>
      !PLAIN_FLAG.test(each) || !['COPY', 'ADD'].includes(keyword) || (keyword === 'ADD' && each.startsWith('--from')),
  );
  if (flag) throw refused(`${keyword} ${flag}, which could reach the host`, 'Take that flag out.');
  if (!KEPT.includes(keyword) || !/^[!-~]/.test(rest) || rest.endsWith('\\'))
    throw refused(`an instruction "${keyword}" that Lidhop can’t vouch for`, 'Take it out.');
  if (keyword === 'ADD' && /[:@$\\]/.test(rest))
    throw refused('an ADD that may download, outside the network policy', 'Use COPY, or RUN with curl.');
  if (['RUN', 'COPY', 'ADD'].includes(keyword) && /(?:^|\s)\d*<<-?\s*["']?[a-z_]/i.test(rest))
    throw refused('a here-document', 'Put that text in a file, and COPY it.');
}

/** Throws for an instruction that could reach the host. */
export function parseDockerfile(text: string): Instruction[] {
  if (/^\s*#\s*escape\s*=\s*`/im.test(text)) throw refused('another escape character', 'Use the backslash.');
  return logicalLines(text).flatMap((line) => {
    const [, word = '', flagText = '', rest = ''] = /^(\S+)\s*((?:--\S*\s*)*)(.*)$/s.exec(line) ?? [];
    const keyword = word.toUpperCase();
    if (DROPPED.includes(keyword)) return [];
    const flags = flagText.split(/\s+/).filter((flag) => flag && !DROPPED_FLAG.test(flag));
    requireSafe({ keyword, flags, rest });
    return { keyword, flags, rest };
  });
}

const isFrom = (flag: string): boolean => flag.startsWith('--from=');

/** The paths that the build reads from its context. `.` where that can't be told. */
export function contextPaths(instructions: readonly Instruction[]): string[] {
  return instructions
    .filter(({ keyword, flags }) => ['COPY', 'ADD'].includes(keyword) && !flags.some(isFrom))
    .flatMap(({ rest }) => (/["'[$\\]/.test(rest) ? ['.'] : rest.split(/\s+/).slice(0, -1)));
}

function expand(text: string, values: ReadonlyMap<string, string>): string {
  const unquoted = text.replace(/^(["'])(.*)\1$/, '$2');
  return unquoted.replace(
    /\$(?:(\w+)|\{(\w+)(?::-([^}]*))?\})/g,
    (_, bare?: string, braced?: string, fallback?: string) => values.get(bare ?? braced ?? '') || (fallback ?? ''),
  );
}

export function requireImageName(name: string): string {
  if (imageSchema.safeParse(name).success && !LOCAL_SOURCE.test(name)) return name;
  throw new LidhopError('bad_settings', `"${name}" is not the name of an image in a registry.`, 'Name one that is.');
}

/** The text for the engine. Each image is named by the id that `idOf` gives, so that the build itself fetches nothing. */
export async function renderDockerfile(
  instructions: readonly Instruction[],
  buildArguments: ReadonlyMap<string, string>,
  idOf: (image: string) => Promise<string>,
): Promise<string> {
  const values = new Map<string, string>();
  const stages: string[] = [];
  const source = async (typed: string): Promise<string> => {
    const name = expand(typed, values);
    const stage = stages.find((each, number) => each === name.toLowerCase() || String(number) === name);
    return stage ?? (name === 'scratch' ? name : idOf(requireImageName(name)));
  };
  const lines: string[] = [];
  for (const { keyword, flags, rest } of instructions) {
    if (keyword === 'FROM') {
      const [, image, stage = `stage-${stages.length}`] = /^(\S+)(?:\s+AS\s+([a-z][\w.-]*))?$/i.exec(rest) ?? [];
      if (image === undefined) throw refused(`"FROM ${rest}"`, 'Write it as FROM IMAGE or FROM IMAGE AS NAME.');
      lines.push(`FROM ${await source(image)} AS ${stage.toLowerCase()}`);
      stages.push(stage.toLowerCase());
      continue;
    }
    if (keyword === 'ARG' && stages.length === 0)
      for (const [, name = '', value = ''] of rest.matchAll(/(\w+)(?:=("[^"]*"|'[^']*'|\S*))?/g))
        values.set(name, buildArguments.get(name) ?? expand(value, values));
    const sources = await Promise.all(flags.filter(isFrom).map((flag) => source(flag.slice('--from='.length))));
    lines.push(
      [keyword, ...sources.map((each) => `--from=${each}`), ...flags.filter((flag) => !isFrom(flag)), rest].join(' '),
    );
  }
  return `${lines.join('\n')}\n`;
}
