import { type KeyboardEvent, type ReactElement, useEffect, useState } from 'react';
import { askingSessions, stillDenied } from '../../shared/view/describe';
import { movedKey } from '../../shared/view/notice';
import { callWithoutReply } from '../bridge';
import { QuestionCard } from '../conversation/QuestionCard';
import { SessionChooser } from '../conversation/SessionChooser';
import { ChangesTab } from '../review/ChangesTab';
import { useApp, useSandbox } from '../stores/app';
import { goTo, TAB_NAMES, type TabName } from '../stores/navigation';
import { AgentTab, ShellTab } from '../terminal/tabs';
import { Details } from './Details';
import { SandboxHeader } from './SandboxHeader';
import { TimelineTab } from './Timeline';

const TABS = { Agent: AgentTab, Changes: ChangesTab, Timeline: TimelineTab, Shell: ShellTab, Details };
const ARROW_STEPS: Partial<Record<string, number>> = { ArrowRight: 1, ArrowLeft: -1 };

/** The page itself shows the sandbox's state and its question, so a notice that only says the same counts as read. */
function useReadingNotices(id: string): void {
  const keys = useApp(({ notices }) =>
    notices
      .filter(
        ({ key, offers }) =>
          key.startsWith(`${id} `) && (key === movedKey({ id }) || offers === 'answer' || offers === 'bringBack'),
      )
      .map(({ key }) => key)
      .join('\n'),
  );
  useEffect(() => {
    if (keys) callWithoutReply('readNotices', { keys: keys.split('\n') });
  }, [keys]);
}

export function Sandbox({ id, tab }: { id: string; tab: TabName }): ReactElement {
  const view = useSandbox(id);
  // The page opens on a session that has a question, and after that only the user changes it.
  const [chosen, choose] = useState(() => Math.max(0, view?.sessions.findIndex(({ question }) => question) ?? 0));
  const session = view?.sessions[chosen] ?? view?.sessions[0];
  useReadingNotices(id);
  if (!view || !session)
    return (
      <div className="page">
        <h1>{id} is gone</h1>
        <p className="empty">
          It has been removed. What it cost is still under Costs.{' '}
          <button className="link" onClick={() => goTo({ name: 'overview' })}>
            Back to the overview
          </button>
        </p>
      </div>
    );
  const show = (name: TabName): void => goTo({ name: 'sandbox', id, tab: name });
  const switchTabByArrow = ({ key }: KeyboardEvent): void => {
    const step = ARROW_STEPS[key];
    if (step === undefined) return;
    const next = TAB_NAMES.at((TAB_NAMES.indexOf(tab) + step) % TAB_NAMES.length) ?? tab;
    show(next);
    document.getElementById(`tab-${next}`)?.focus();
  };
  const Panel = TABS[tab];
  const asking = askingSessions(view);
  const shownAsking = asking.find((each) => each === session) ?? asking[0];
  const deniedCount = stillDenied(view).length;
  const counts: Partial<Record<TabName, string | false>> = {
    Changes: Boolean(view.changedFiles?.count) && String(view.changedFiles?.count),
    Details: deniedCount > 0 && `${deniedCount} denied`,
  };
  return (
    <div className="page filling">
      <SandboxHeader view={view} session={session} />
      {view.sessions.length > 1 && <SessionChooser sessions={view.sessions} chosen={chosen} onChoose={choose} />}
      {shownAsking && <QuestionCard key={shownAsking.question.id} view={view} session={shownAsking} />}
      <div className="tabs" role="tablist" aria-label="Views" onKeyDown={switchTabByArrow}>
        {TAB_NAMES.map((name) => (
          <button
            key={name}
            id={`tab-${name}`}
            role="tab"
            aria-selected={name === tab}
            tabIndex={name === tab ? 0 : -1}
            onClick={() => show(name)}
          >
            {name} {counts[name] && <span className="count">{counts[name]}</span>}
          </button>
        ))}
      </div>
      <div className="panel" role="tabpanel" aria-labelledby={`tab-${tab}`}>
        {/* A sandbox that is recovered or reused has a new log and new terminals. */}
        <Panel key={`${tab} ${tab === 'Agent' ? chosen : ''} ${view.createdAt}`} view={view} session={session} />
      </div>
    </div>
  );
}
