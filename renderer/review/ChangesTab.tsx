import type { ReactElement } from 'react';
import type { SandboxChanges } from '../../shared/view/review-views';
import { describeAge } from '../../shared/view/short-forms';
import type { SandboxView } from '../../shared/view/views';
import { call } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { Waiting } from '../components/Status';
import { useApp, useNow } from '../stores/app';
import { type Loaded, useLoaded } from '../use-task';
import { DiffView } from './DiffView';
import { FileBrowser } from './FileBrowser';
import { Totals } from './Totals';

/** Loaded again whenever another checkpoint reaches this computer. */
export function useChanges({ id }: SandboxView): Loaded<SandboxChanges | null> {
  return useLoaded(
    () => call('changes', { id }),
    useApp(({ pulled }) => pulled[id]),
  );
}

export function ChangesTab({ view }: { view: SandboxView }): ReactElement {
  const { value: changes, error, reload } = useChanges(view);
  const now = useNow();
  if (error) return <ErrorNote error={error} retry={reload} />;
  if (changes === undefined) return <Waiting text="Reading the last checkpoint" />;
  if (view.startedBy !== null && changes === null)
    return (
      <p className="empty">Another computer handed this off. “Bring back” shows its changes before it applies any.</p>
    );
  if (!changes || changes.files.length === 0)
    return <p className="empty">No file has changed since the handoff. Changes show here as the agent makes them.</p>;
  return (
    <>
      <p className="report-facts">
        <Totals totals={changes.totals} />
        {view.work === 'away' && <span className="muted">as of a checkpoint {describeAge(changes.at, now)}</span>}
      </p>
      <FileBrowser files={changes.files}>
        {(path) => <DiffView id={view.id} path={path} comparison="sandbox" label="Diff" version={changes.at} />}
      </FileBrowser>
    </>
  );
}
