import { useVirtualizer } from '@tanstack/react-virtual';
import { type KeyboardEvent, type ReactElement, type ReactNode, useId, useMemo, useRef, useState } from 'react';
import type { FileChange } from '../../shared/model/tree';
import { ChangeMark, FilePath } from '../components/FilePath';

const ROW_HEIGHT = 26;
const FILTERED_FROM = 10;
const KEY_STEPS: Partial<Record<string, number>> = {
  ArrowDown: 1,
  ArrowUp: -1,
  PageDown: 10,
  PageUp: -10,
  End: Infinity,
  Home: -Infinity,
};

interface Props {
  files: readonly FileChange[];
  /** A word beside a file that needs a look. */
  tagOf?: (path: string) => string | undefined;
  /** What is shown of the chosen file. */
  children: (path: string) => ReactNode;
}

/** A list of any number of changed files, beside the one that is chosen. */
export function FileBrowser({ files, tagOf, children }: Props): ReactElement {
  const id = useId();
  const scroller = useRef<HTMLDivElement>(null);
  const [filter, setFilter] = useState('');
  const [chosenPath, choose] = useState<string>();
  const shown = useMemo(
    () => files.filter(({ path }) => path.toLowerCase().includes(filter.trim().toLowerCase())),
    [files, filter],
  );
  const chosen = Math.max(
    0,
    shown.findIndex(({ path }) => path === chosenPath),
  );
  // eslint-disable-next-line react-hooks/incompatible-library -- nothing that it returns is memoized
  const list = useVirtualizer({
    count: shown.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 10,
  });
  const moveByKey = (event: KeyboardEvent): void => {
    const step = KEY_STEPS[event.key];
    if (step === undefined) return;
    event.preventDefault();
    const next = Math.min(shown.length - 1, Math.max(0, chosen + step));
    choose(shown[next]?.path);
    list.scrollToIndex(next);
  };
  const items = list.getVirtualItems();
  const path = shown[chosen]?.path;
  return (
    <div className="file-browser">
      <div className="file-list">
        {files.length >= FILTERED_FROM && (
          <input
            type="search"
            aria-label="Filter the files"
            placeholder="Filter"
            value={filter}
            onChange={(event) => setFilter(event.target.value)}
            // Enter would submit the dialog.
            onKeyDown={(event) => event.key === 'Enter' && event.preventDefault()}
          />
        )}
        <div
          ref={scroller}
          role="listbox"
          aria-label="Changed files"
          aria-activedescendant={items.some(({ index }) => index === chosen) ? `${id}-${chosen}` : undefined}
          tabIndex={0}
          data-initial-focus
          onKeyDown={moveByKey}
        >
          <div role="presentation" style={{ height: list.getTotalSize() }}>
            {items.flatMap(({ index, start }) => {
              const file = shown[index];
              const tag = file && tagOf?.(file.path);
              return file ? (
                <div
                  key={file.path}
                  id={`${id}-${index}`}
                  role="option"
                  aria-selected={index === chosen}
                  aria-setsize={shown.length}
                  aria-posinset={index + 1}
                  style={{ top: start }}
                  onClick={() => choose(file.path)}
                >
                  <ChangeMark change={file.change} /> <FilePath path={file.path} />{' '}
                  {tag && <span className="tag">{tag}</span>}
                </div>
              ) : (
                []
              );
            })}
          </div>
        </div>
      </div>
      <div key={path} className="file-view">
        {path === undefined ? <p className="waiting muted">No file’s path has that in it.</p> : children(path)}
      </div>
    </div>
  );
}
