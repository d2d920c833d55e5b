import { type ReactElement, useMemo, useState } from 'react';
import { Decoration, Diff, Hunk, parseDiff } from 'react-diff-view';
import type { FileChange } from '../../shared/model/tree';
import { plainLine, plainText } from '../../shared/text/plain-text';
import { call } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { useLoaded } from '../use-task';
import { ChangeMark } from './HandoffContents';

const MOST_LISTED = 1000;

function whyNoHunks(patch: string | null): string {
  if (patch === null) return 'This change is too large to show.';
  if (/^Binary files/m.test(patch)) return 'This is a binary file.';
  return 'No text has changed: the file is empty, or only its mode differs.';
}

function Patch({ text }: { text: string | null }): ReactElement {
  // Only the hunks are parsed: a file's name, in the lines above them, may hold anything.
  const hunks = useMemo(() => {
    const body = plainText(text ?? '')
      .split(/^diff --git .*$/m)
      .map((part) => part.slice(Math.max(0, part.search(/^@@ /m))))
      .filter((part) => part.startsWith('@@ '))
      .join('');
    return body ? (parseDiff(`diff --git a/f b/f\n--- a/f\n+++ b/f\n${body}`)[0]?.hunks ?? []) : [];
  }, [text]);
  if (hunks.length === 0) return <p className="waiting muted">{whyNoHunks(text)}</p>;
  return (
    <Diff viewType="unified" diffType="modify" hunks={hunks}>
      {(shown) =>
        shown.flatMap((hunk, position) => [
          ...(position > 0 ? [<Decoration key={`before ${position}`}>⋯</Decoration>] : []),
          <Hunk key={position} hunk={hunk} />,
        ])
      }
    </Diff>
  );
}

/** The sandbox's changes, file by file. */
export function Changes({
  id,
  files,
  conflicts,
}: {
  id: string;
  files: FileChange[];
  conflicts: string[];
}): ReactElement {
  const [path, setPath] = useState(files[0]?.path ?? '');
  const { value, error, reload } = useLoaded(() => call('fileDiff', { id, path }), path);
  return (
    <div className="changes">
      <ul aria-label="Changed files">
        {files.slice(0, MOST_LISTED).map((file) => (
          <li key={file.path}>
            <button
              type="button"
              aria-current={file.path === path}
              title={file.path}
              onClick={() => setPath(file.path)}
            >
              <ChangeMark change={file.change} /> <span className="path clipped">{plainLine(file.path)}</span>
              {conflicts.includes(file.path) && <span className="tag">conflict</span>}
            </button>
          </li>
        ))}
        {files.length > MOST_LISTED && <li className="muted">and {files.length - MOST_LISTED} more</li>}
      </ul>
      <div className="patch" role="region" aria-label="Diff" tabIndex={0}>
        {error && <ErrorNote error={error} retry={reload} />}
        {!error && value !== undefined && <Patch text={value} />}
      </div>
    </div>
  );
}
