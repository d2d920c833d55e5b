import { stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { exists, listFolder, unlessMissing } from '../../system/files';
import { at, lastRowsOf, listAt, textAt } from '../../system/json-rows';
import { SESSION_PREFIX } from '../definition';
import type { SessionPlace } from '../session-place';
import { locateUnder, type SideFileRoots, sideFilesUnder } from '../side-folders';
import type { TranscriptFormat } from '../transcript';
import { isUuid, requireUuid } from '../uuid';

const TRANSCRIPT = `${SESSION_PREFIX}transcript.jsonl`;
export const LONGEST_FOLDER_NAME = 200;

/** Claude Code's name for the folder that holds the sessions started in `cwd`. */
export function projectFolderName(cwd: string): string {
  const name = cwd.replace(/[^A-Za-z0-9]/g, '-');
  if (name.length <= LONGEST_FOLDER_NAME) return name;
  let hash = 0;
  for (let unit = 0; unit < cwd.length; unit++) hash = (Math.imul(hash, 31) + cwd.charCodeAt(unit)) | 0;
  return `${name.slice(0, LONGEST_FOLDER_NAME)}-${Math.abs(hash).toString(36)}`;
}

export const projectFolder = (home: string, cwd: string): string => join(home, 'projects', projectFolderName(cwd));

/** A resumed session grows in the project folder where its transcript already is, which need not be that of `cwd`. */
export async function transcriptPath({ home, cwd, id }: Omit<SessionPlace, 'repo'>): Promise<string> {
  const usual = join(projectFolder(home, cwd), `${id}.jsonl`);
  if (await exists(usual)) return usual;
  for (const project of await listFolder(join(home, 'projects'))) {
    const path = join(home, 'projects', project, basename(usual));
    if (await exists(path)) return path;
  }
  return usual;
}

interface StoredTranscript {
  project: string;
  id: string;
  path: string;
  updatedAt: number;
}

/** The transcripts in the projects whose names begin with `prefix`, newest first. */
export async function transcripts(home: string, prefix = ''): Promise<StoredTranscript[]> {
  const projects = join(home, 'projects');
  const listed: StoredTranscript[] = [];
  for (const project of (await listFolder(projects)).filter((name) => name.startsWith(prefix))) {
    for (const name of await listFolder(join(projects, project))) {
      const id = name.replace(/\.jsonl$/, '');
      const path = join(projects, project, name);
      const info = id !== name && isUuid(id) ? await unlessMissing(stat(path)) : undefined;
      if (info) listed.push({ project, id, path, updatedAt: info.mtimeMs });
    }
  }
  return listed.sort((a, b) => b.updatedAt - a.updatedAt);
}

async function sessionRoots(place: SessionPlace): Promise<SideFileRoots> {
  if (place.id !== '') requireUuid(place.id);
  const transcript = await transcriptPath(place);
  return {
    [TRANSCRIPT]: transcript,
    [`${SESSION_PREFIX}side`]: join(dirname(transcript), place.id),
    [`${SESSION_PREFIX}tasks`]: join(place.home, 'tasks', place.id),
    [`${SESSION_PREFIX}file-history`]: join(place.home, 'file-history', place.id),
  };
}

export function memoryRoots({ home, cwd }: SessionPlace, repo: string): SideFileRoots {
  const roots = { memory: join(projectFolder(home, repo), 'memory') };
  return cwd === repo ? roots : { ...roots, 'folder-memory': join(projectFolder(home, cwd), 'memory') };
}

/** The part of a tool's input that says what it does. */
export function describeCall(block: unknown): string {
  const keys = ['command', 'file_path', 'pattern', 'url', 'query', 'description'];
  const subject =
    keys.map((key) => textAt(block, 'input', key)).find(Boolean) ?? JSON.stringify(at(block, 'input') ?? {});
  const name = textAt(block, 'name') ?? 'tool';
  // What these ask is shown as a question.
  if (name === 'AskUserQuestion' || name === 'ExitPlanMode') return name;
  return name === 'Bash' ? subject : `${name} ${subject}`;
}

export const claudeFormat: TranscriptFormat = {
  isSessionId: isUuid,

  files: async (place) => sideFilesUnder(await sessionRoots(place)),

  async locate(place, name) {
    if (name.startsWith(`${TRANSCRIPT}/`)) return null;
    return locateUnder({ ...(await sessionRoots(place)), ...memoryRoots(place, place.repo) }, name);
  },

  transcriptName: (names) => names.find((name) => name === TRANSCRIPT),

  shellCommands: {
    marks: ['"Bash"'],
    in: (row) =>
      listAt(row, 'message', 'content').flatMap((block) =>
        at(block, 'name') === 'Bash' ? (textAt(block, 'input', 'command') ?? []) : [],
      ),
  },

  async unfinishedCommand(transcript) {
    const open = new Map<unknown, string>();
    for await (const row of lastRowsOf(transcript)) {
      for (const block of listAt(row, 'message', 'content')) {
        if (at(block, 'type') === 'tool_use') open.set(at(block, 'id'), describeCall(block));
        else if (row.type === 'assistant') open.clear();
        else if (at(block, 'type') === 'tool_result') {
          const wasCutOff =
            at(block, 'is_error') === true && /cut off|interrupt|shut.?down|rejected/i.test(JSON.stringify(block));
          if (!wasCutOff) open.delete(at(block, 'tool_use_id'));
        }
      }
    }
    return [...open.values()].at(-1) ?? null;
  },
};
