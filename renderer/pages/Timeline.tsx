import type { ReactElement } from 'react';
import { plainText } from '../../shared/text/plain-text';
import { describeMove } from '../../shared/view/report';
import type { SandboxView } from '../../shared/view/views';
import { MessageText } from '../components/MessageText';
import { Section } from '../components/Section';
import { Summaries } from '../components/Summaries';
import { Time } from '../components/Time';
import { Totals } from '../review/Totals';
import { useChanges } from '../review/ChangesTab';

type Entry = SandboxView['timeline'][number];

/** The words of the agent and the user are shown as they are, and Lidhop's own in the window's terms. */
function EntryText({ entry: { text, kind } }: { entry: Entry }): ReactElement | string {
  return kind === 'question' || kind === 'answer' || kind === 'decision' ? (
    plainText(text)
  ) : (
    <MessageText text={text} />
  );
}

export function TimelineList({ label, entries }: { label: string; entries: Entry[] }): ReactElement {
  return (
    <ol className="timeline" aria-label={label}>
      {entries.map((entry, position) => (
        <li key={position} data-kind={entry.kind}>
          <Time at={entry.at} />
          <p>
            <EntryText entry={entry} />
          </p>
        </li>
      ))}
    </ol>
  );
}

export function TimelineTab({ view }: { view: SandboxView }): ReactElement {
  const { value: changes } = useChanges(view);
  return (
    <div className="scrolling" role="group" aria-label="What happened" tabIndex={0}>
      <div>
        <div className="report-facts">
          {view.handedOff && <span>{describeMove(view)}</span>}
          {changes && <Totals totals={changes.totals} />}
        </div>
        <TimelineList label="Timeline" entries={view.timeline} />
        {view.summary && (
          <Section title="What the agent said last">
            <Summaries sessions={view.sessions} />
          </Section>
        )}
        {changes && changes.commits.length > 0 && (
          <Section title="Its latest commits">
            <ul className="bullets">
              {changes.commits.map((subject, position) => (
                <li key={position}>{plainText(subject)}</li>
              ))}
            </ul>
          </Section>
        )}
      </div>
    </div>
  );
}
