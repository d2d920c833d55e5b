import type { MouseEvent, ReactElement } from 'react';
import { ErrorNote } from './components/ErrorNote';
import { Dialogs } from './dialogs/Dialogs';
import { Costs } from './pages/Costs';
import { History } from './pages/History';
import { Notices } from './pages/Notices';
import { Overview } from './pages/Overview';
import { Sandbox } from './pages/Sandbox';
import { Settings } from './pages/Settings';
import { Welcome } from './pages/Welcome';
import { Sidebar } from './Sidebar';
import { useApp } from './stores/app';
import { type Page, useNavigation } from './stores/navigation';

const PAGES = { welcome: Welcome, overview: Overview, notices: Notices, history: History, costs: Costs };

function Content({ page }: { page: Page }): ReactElement {
  if (page.name === 'sandbox') return <Sandbox key={page.id} id={page.id} tab={page.tab ?? 'Agent'} />;
  if (page.name === 'settings') return <Settings section={page.section} />;
  const Body = PAGES[page.name];
  return <Body />;
}

/** The first click of a double click may move a row or open a dialog, and the second would land on another button. */
function ignoreSecondClick(event: MouseEvent): void {
  if (event.detail < 2 || !(event.target as Element).closest('button:not([data-repeats])')) return;
  event.preventDefault();
  event.stopPropagation();
}

export function App(): ReactElement {
  const page = useNavigation((state) => state.page);
  const isLoaded = useApp((state) => state.isLoaded);
  const problem = useApp((state) => state.problem);
  return (
    <div className="frame" onClickCapture={ignoreSecondClick}>
      <Sidebar page={page} />
      <main key={page?.name}>
        {problem && <ErrorNote error={problem} retry={() => location.reload()} />}
        {isLoaded && page && <Content page={page} />}
      </main>
      <Dialogs />
    </div>
  );
}
