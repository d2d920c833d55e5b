// What a terminal asks when the work can't come home by itself.
import type { Strategy } from '../../../shared/rules/return-plan';
import { plainLine } from '../../../shared/text/plain-text';
import { listSome, plural } from '../../../shared/text/quantities';
import type { TextPiece } from '../../../shared/view/log-text';
import type { ReturnResult } from '../../../shared/view/return-views';

export interface ReturnChoice {
  label: string;
  /** Null changes nothing for now. */
  strategy: Strategy | null;
}

export interface ReturnMenu {
  preview: ReturnResult;
  /** The conversation is home already, and only the files are left to decide on. */
  isFetched: boolean;
  choices: ReturnChoice[];
}

export function returnMenu(preview: ReturnResult, isFetched: boolean): ReturnMenu {
  const apply: ReturnChoice[] =
    preview.conflicts.length > 0
      ? [
          { label: 'Merge, and leave the conflicts marked in the files', strategy: 'auto' },
          { label: 'Take the sandbox’s version of every file that it changed', strategy: 'theirs' },
          { label: 'Keep my files as they are, and bring only the conversation', strategy: 'plain' },
        ]
      : [{ label: isFetched ? 'Merge it into my files' : 'Bring it home', strategy: 'auto' }];
  if (!isFetched)
    return { preview, isFetched, choices: [...apply, { label: 'Leave it in the sandbox for now', strategy: null }] };
  const keepFiles: ReturnChoice = { label: 'Keep my files as they are', strategy: null };
  return { preview, isFetched, choices: [...apply.filter(({ strategy }) => strategy !== 'plain'), keepFiles] };
}

export function menuLines({ preview, choices }: ReturnMenu): TextPiece[][] {
  const { id, files, conflicts, warnings } = preview;
  const conflictLine: TextPiece[] = [['red', `Changed here too: ${listSome(conflicts.map(plainLine), 10)}`]];
  return [
    [''],
    [['bold', `${id} changed ${plural(files.length, 'file')}, and needs your decision.`]],
    ...(conflicts.length > 0 ? [conflictLine] : []),
    ...warnings.map((warning): TextPiece[] => [['yellow', '! '], warning]),
    ...choices.map(({ label }, position) => [`  ${position + 1}. ${label}`]),
  ];
}

/** What a return did, for the lines before the agent reopens. */
export function homeLines({
  id,
  files,
  applied,
  conflicts,
  branch,
  mergeCommand,
  warnings,
}: ReturnResult): TextPiece[][] {
  const lines = warnings.map((warning): TextPiece[] => [['yellow', '! '], warning]);
  if (!applied) {
    const where = branch ? `is on the branch ${branch}` : 'was not applied';
    return [...lines, [`The work from ${id} ${where}. To merge it: `, ['cyan', mergeCommand ?? '']]];
  }
  if (conflicts.length > 0) lines.push([['red', `Conflicts to resolve: ${listSome(conflicts.map(plainLine), 10)}`]]);
  const undo = files.length > 0 ? ' `lidhop undo` reverses that.' : '';
  return [...lines, [['green', `Back from ${id}, which changed ${plural(files.length, 'file')}.`], undo]];
}
