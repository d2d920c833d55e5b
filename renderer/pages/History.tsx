import { CornerDownLeft, Undo2 } from 'lucide-react';
import type { ReactElement } from 'react';
import { plainLine } from '../../shared/text/plain-text';
import { describeEntry, describeFiles } from '../../shared/view/describe-history';
import { repoName } from '../../shared/view/repo-names';
import type { HistoryView } from '../../shared/view/return-views';
import { call } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { Section } from '../components/Section';
import { Time } from '../components/Time';
import { useApp } from '../stores/app';
import { openModal } from '../stores/navigation';
import { useLoaded } from '../use-task';

function EntryRow({ entry, isLatest }: { entry: HistoryView; isLatest: boolean }): ReactElement {
  const { id, repo, kind, at } = entry;
  const Icon = kind === 'return' ? CornerDownLeft : Undo2;
  return (
    <li className="row entry">
      <Icon className="muted" size={15} aria-hidden />
      <div className="row-text">
        <p className="clipped">
          <strong>{describeEntry(entry)}</strong> <span className="muted">{id}</span>
        </p>
        <p className="small muted clipped" title={describeFiles(entry)}>
          {describeFiles(entry)}
        </p>
      </div>
      <Time at={at} />
      <div className="actions">
        <button className="button" onClick={() => openModal({ name: 'undo', repo, entry: id })}>
          {isLatest ? 'Undo…' : 'Undo to here…'}
        </button>
      </div>
    </li>
  );
}

export function History(): ReactElement {
  const changedAt = useApp((state) => state.historyChangedAt);
  const { value, error, reload } = useLoaded(() => call('history', {}), String(changedAt));
  return (
    <div className="page">
      <header className="title">
        <div>
          <h1>History</h1>
          <p className="muted">Every return and undo of the last 30 days, with the files that it overwrote.</p>
        </div>
      </header>
      {error && <ErrorNote error={error} retry={reload} />}
      {value?.length === 0 && (
        <p className="empty">No work has come back yet. Bring a sandbox back, and you can undo that here.</p>
      )}
      {value?.map(({ repo, entries }) => (
        <Section
          key={repo}
          title={plainLine(
            repoName(
              repo,
              value.map((other) => other.repo),
            ),
          )}
          about={plainLine(repo)}
        >
          <ul className="list">
            {entries.map((entry, position) => (
              <EntryRow key={entry.id} entry={entry} isLatest={position === 0} />
            ))}
          </ul>
        </Section>
      ))}
    </div>
  );
}
