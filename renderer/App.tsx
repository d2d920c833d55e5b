import {
  ChartColumn,
  History as Clock,
  LayoutList,
  type LucideIcon,
  Power,
  Settings as Gear,
  Sparkles,
} from 'lucide-react';
import type { ReactElement } from 'react';
import { baseName } from '../shared/model/repo-path';
import { hasWayToPay } from '../shared/rules/key-problem';
import { plainLine } from '../shared/text/plain-text';
import { canBringBack, describeProgress } from '../shared/view/describe';
import { callWithoutReply } from './bridge';
import { ErrorNote } from './components/ErrorNote';
import { StatusIcon, toneOf } from './components/Status';
import { Toasts } from './components/Toasts';
import { Dialogs } from './dialogs/Dialogs';
import { Costs } from './pages/Costs';
import { History } from './pages/History';
import { Overview } from './pages/Overview';
import { Sandbox } from './pages/Sandbox';
import { Settings } from './pages/Settings';
import { Welcome } from './pages/Welcome';
import { useApp } from './stores/app';
import { goTo, type Page, useNavigation } from './stores/navigation';

const PAGES: Record<Exclude<Page['name'], 'sandbox'>, { title: string; Icon: LucideIcon; Body: () => ReactElement }> = {
  welcome: { title: 'Get started', Icon: Sparkles, Body: Welcome },
  overview: { title: 'Overview', Icon: LayoutList, Body: Overview },
  history: { title: 'History', Icon: Clock, Body: History },
  costs: { title: 'Costs', Icon: ChartColumn, Body: Costs },
  settings: { title: 'Settings', Icon: Gear, Body: Settings },
};

function Sidebar({ page }: { page: Page }): ReactElement {
  const { sandboxes, desktop, keys, hosts } = useApp();
  const isSetUp = hasWayToPay({ keys, hosts }) && hosts.some((host) => host.default) && page.name !== 'welcome';
  const away = sandboxes.filter(canBringBack);
  return (
    <nav className="sidebar" aria-label="Main">
      <p className="brand">
        <img src="/icon.svg" alt="" /> Lidhop
      </p>
      {(Object.keys(PAGES) as (keyof typeof PAGES)[]).map((name) => {
        const { title, Icon } = PAGES[name];
        return (
          (name !== 'welcome' || !isSetUp) && (
            <button key={name} aria-current={page.name === name && 'page'} onClick={() => goTo({ name })}>
              <Icon size={15} aria-hidden /> {title}
            </button>
          )
        );
      })}
      {away.length > 0 && <p className="group">Away</p>}
      {away.map((view) => (
        <button
          key={view.id}
          aria-current={page.name === 'sandbox' && page.id === view.id && 'page'}
          onClick={() => goTo({ name: 'sandbox', id: view.id })}
        >
          <StatusIcon tone={toneOf(view)} /> <span className="clipped">{plainLine(baseName(view.repo))}</span>
          <span className="aside">{describeProgress(view)}</span>
        </button>
      ))}
      {desktop && (
        <button className="last" onClick={() => callWithoutReply('quit', {})}>
          <Power size={15} aria-hidden /> Quit Lidhop
        </button>
      )}
    </nav>
  );
}

function Content({ page }: { page: Page }): ReactElement {
  if (page.name === 'sandbox') return <Sandbox key={page.id} id={page.id} />;
  const { Body } = PAGES[page.name];
  return <Body />;
}

export function App(): ReactElement {
  const { page } = useNavigation();
  const isLoaded = useApp((state) => state.isLoaded);
  const problem = useApp((state) => state.problem);
  return (
    <div className="frame">
      <Sidebar page={page} />
      <main key={page.name}>
        {problem && <ErrorNote error={problem} retry={() => location.reload()} />}
        {isLoaded && <Content page={page} />}
      </main>
      <Dialogs />
      <Toasts />
    </div>
  );
}
