import { useVirtualizer } from '@tanstack/react-virtual';
import { type ReactElement, useMemo, useRef } from 'react';
import { formatBytes } from '../../shared/text/quantities';
import type { Comparison, FileDiff } from '../../shared/view/review-views';
import { call } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { useLoaded } from '../use-task';
import { colourer, rowsOf } from './diff-rows';

const ROW_HEIGHT = 19;
const SIGNS = { added: '+', removed: '−', same: ' ', gap: '⋯' };

function Rows({ hunks, path, label }: { hunks: string; path: string; label: string }): ReactElement {
  const scroller = useRef<HTMLDivElement>(null);
  const rows = useMemo(() => rowsOf(hunks), [hunks]);
  const spansOf = useMemo(() => colourer(rows, path), [rows, path]);
  // eslint-disable-next-line react-hooks/incompatible-library -- nothing that it returns is memoized
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 20,
  });
  return (
    <div ref={scroller} className="diff" role="region" aria-label={label} tabIndex={0}>
      <div style={{ height: list.getTotalSize() }}>
        {list.getVirtualItems().map(({ index, start }) => {
          const { kind = 'gap', before, after } = rows[index] ?? {};
          return (
            <div
              key={index}
              ref={list.measureElement}
              data-index={index}
              className={`diff-row ${kind}`}
              style={{ top: start }}
            >
              <span className="number">{before}</span>
              <span className="number">{after}</span>
              <span className="sign">{SIGNS[kind]}</span>
              <code>
                {spansOf(index).map(({ text, className }, position) => (
                  <span key={position} className={className}>
                    {text}
                  </span>
                ))}
              </code>
            </div>
          );
        })}
      </div>
    </div>
  );
}

function describeWithoutLines({ kind, bytesBefore, bytesAfter }: FileDiff): string {
  if (bytesAfter === null)
    return bytesBefore === null ? 'There is no such file.' : `Deleted. It had ${formatBytes(bytesBefore)}.`;
  const sizes =
    bytesBefore === null
      ? `new, ${formatBytes(bytesAfter)}`
      : `${formatBytes(bytesBefore)} before, ${formatBytes(bytesAfter)} now`;
  if (kind === 'text') return 'No text has changed: the file is empty, or only its mode differs.';
  return kind === 'binary' ? `A binary file: ${sizes}.` : `Too large to show: ${sizes}.`;
}

interface Props {
  id: string;
  path: string;
  comparison: Comparison;
  label: string;
  /** It is loaded again when this changes. */
  version?: string;
}

/** Give it the path as its key. Only the rows in view are drawn, however long the diff is. */
export function DiffView({ id, path, comparison, label, version }: Props): ReactElement | null {
  const { value, error, reload } = useLoaded(
    () => call('fileDiff', { id, path, comparison }),
    `${comparison} ${version ?? ''}`,
  );
  if (error) return <ErrorNote error={error} retry={reload} />;
  if (!value) return null;
  if (value.hunks === '')
    return (
      <section className="diff waiting muted" aria-label={label}>
        {describeWithoutLines(value)}
      </section>
    );
  return (
    <>
      {value.bytesAfter === null && <p className="diff-note">The file is deleted.</p>}
      <Rows hunks={value.hunks} path={path} label={label} />
    </>
  );
}
