import type { ReactElement } from 'react';
import type { FileChange } from '../../shared/model/tree';
import { plainLine } from '../../shared/text/plain-text';

/** Where there is too little room, the folders are cut, and the file's name stays. */
export function FilePath({ path }: { path: string }): ReactElement {
  const shown = plainLine(path);
  const start = shown.replace(/\/$/, '').lastIndexOf('/');
  return (
    <span className="file-path" title={shown}>
      {start > 0 && <span className="folders clipped">{shown.slice(0, start)}</span>}
      <span className="name clipped">{shown.slice(Math.max(0, start))}</span>
    </span>
  );
}

export function ChangeMark({ change }: Pick<FileChange, 'change'>): ReactElement {
  return (
    <abbr className={`change-mark ${change}`} title={change}>
      {change[0]?.toUpperCase()}
    </abbr>
  );
}
