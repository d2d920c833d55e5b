// The morning report, which leads the overview until it is dismissed.
import { ChevronLeft, ChevronRight, X } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { groupOf } from '../../shared/view/app-status';
import { describeSpent } from '../../shared/view/payment-text';
import { describeMove, describeOutcome, isAtWork, type Report } from '../../shared/view/report';
import { call } from '../bridge';
import { ActionButton } from '../components/ActionButton';
import { TaskError, Warnings } from '../components/ErrorNote';
import { StatusIcon, toneOf } from '../components/Status';
import { Summaries } from '../components/Summaries';
import { Totals } from '../review/Totals';
import { type ButtonAction, nextAction } from '../sandbox-actions';
import { useApp, useIsOpenHere, useNow, useRepoNames, useTitle } from '../stores/app';
import { goTo } from '../stores/navigation';
import { attempt } from '../stores/toasts';
import { useTask } from '../use-task';
import { describeTroubles } from './SandboxRow';
import { TimelineList } from './Timeline';

const MOST_ENTRIES = 6;
const GROUP_ORDER = ['needsYou', 'finished', 'working'];

const dismiss = (reports: Report[]): void =>
  attempt(() => call('dismissReports', { ids: reports.map(({ view }) => view.id) }));

function Entries({ title, report, kinds }: { title: string; report: Report; kinds: string[] }): ReactElement | null {
  const entries = report.view.timeline.filter(({ kind = '' }) => kinds.includes(kind));
  if (entries.length === 0) return null;
  const earlier = entries.length - MOST_ENTRIES;
  return (
    <div>
      <h3>
        {title} {earlier > 0 && <span className="muted">{earlier} earlier ones are in the timeline</span>}
      </h3>
      <TimelineList label={title} entries={entries.slice(-MOST_ENTRIES)} />
    </div>
  );
}

function ReportBody({ report }: { report: Report }): ReactElement {
  const { view, changes, isCurrent } = report;
  const { id } = view;
  const title = useTitle(view);
  const nameOf = useRepoNames();
  const now = useNow();
  const reopening = useTask();
  const canReopen = !useIsOpenHere(view) && isCurrent;
  const goOn = (): ButtonAction => {
    if (isAtWork(view) && view.state !== 'unreachable' && !view.question)
      return { label: 'Watch it', onClick: () => goTo({ name: 'sandbox', id }) };
    const next = isCurrent && nextAction(view);
    if (next) return next;
    if (!canReopen) return { label: 'Done', onClick: () => dismiss([report]) };
    return { label: 'Reopen in a terminal', onClick: () => reopening.run(() => call('reopen', { id })) };
  };
  return (
    <>
      <div className="report-title">
        <StatusIcon tone={toneOf(view)} size={20} />
        <div className="grow">
          <h2>
            {nameOf(view.repo)} {describeOutcome(view)}
          </h2>
          <p className="clipped">{title}</p>
          <p className="muted">{describeMove(view)}</p>
        </div>
        <ActionButton action={goOn()} subject={id} isPrimary />
      </div>
      <TaskError task={reopening} />
      <Warnings texts={view.work === 'away' ? describeTroubles(view, now) : []} />
      <Summaries sessions={view.sessions} />
      <Entries title="Questions" report={report} kinds={['question', 'answer', 'decision']} />
      <Entries title="Outages" report={report} kinds={['outage']} />
      <div className="report-facts">
        {changes && <Totals totals={changes} />}
        <span>
          <span className="muted">{view.planTokens ? 'Used' : 'Cost'}</span> {describeSpent(view)}
        </span>
        {isCurrent && (
          <button className="link" onClick={() => goTo({ name: 'sandbox', id, tab: 'Timeline' })}>
            Timeline of {id}
          </button>
        )}
      </div>
    </>
  );
}

export function Reports(): ReactElement | null {
  const rank = ({ view }: Report): number => GROUP_ORDER.indexOf(groupOf(view));
  const reports = useApp((state) => state.reports).toSorted((a, b) => rank(a) - rank(b));
  const [chosen, choose] = useState<string>();
  const position = Math.max(
    0,
    reports.findIndex(({ view }) => view.id === chosen),
  );
  const report = reports[position];
  if (!report) return null;
  const turn = (step: number): void => choose(reports.at((position + step) % reports.length)?.view.id);
  return (
    <section className="report" aria-label="While you were away">
      <div className="report-bar">
        <p className="grow">While you were away</p>
        {reports.length > 1 && (
          <>
            <button className="button icon plain" aria-label="Previous report" data-repeats onClick={() => turn(-1)}>
              <ChevronLeft size={15} aria-hidden />
            </button>
            <span aria-live="polite">
              {position + 1} of {reports.length}
            </span>
            <button className="button icon plain" aria-label="Next report" data-repeats onClick={() => turn(1)}>
              <ChevronRight size={15} aria-hidden />
            </button>
            <button className="button plain" onClick={() => dismiss(reports)}>
              Dismiss all
            </button>
          </>
        )}
        <button
          className="button icon plain"
          aria-label="Dismiss this report"
          title="Dismiss"
          onClick={() => dismiss([report])}
        >
          <X size={15} aria-hidden />
        </button>
      </div>
      <ReportBody key={report.view.id} report={report} />
    </section>
  );
}
