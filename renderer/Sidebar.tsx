import { Bell, ChartColumn, History, LayoutList, type LucideIcon, Power, Settings, Sparkles } from 'lucide-react';
import type { ReactElement } from 'react';
import { hasWayToPay } from '../shared/rules/key-problem';
import { canBringBack, describeProgress } from '../shared/view/describe';
import type { SandboxView } from '../shared/view/views';
import { callWithoutReply } from './bridge';
import { StatusIcon, toneOf } from './components/Status';
import { Toasts } from './components/Toasts';
import { useApp, useRepoNames, useTitle } from './stores/app';
import { goTo, type Page } from './stores/navigation';

const LINKS: [name: Exclude<Page['name'], 'sandbox'>, title: string, Icon: LucideIcon][] = [
  ['welcome', 'Get started', Sparkles],
  ['overview', 'Overview', LayoutList],
  ['notices', 'Notices', Bell],
  ['history', 'History', History],
  ['costs', 'Costs', ChartColumn],
  ['settings', 'Settings', Settings],
];

function SandboxLink({ view, isCurrent }: { view: SandboxView; isCurrent: boolean }): ReactElement {
  const title = useTitle(view);
  const nameOf = useRepoNames();
  return (
    <button
      className="two-lines"
      aria-current={isCurrent && 'page'}
      title={`${view.id}: ${title}`}
      onClick={() => goTo({ name: 'sandbox', id: view.id })}
    >
      <StatusIcon tone={toneOf(view)} />
      <span className="grow">
        <span className="block clipped">{title}</span>
        <span className="aside">
          <span className="clipped">{nameOf(view.repo)}</span> <span>· {describeProgress(view)}</span>
        </span>
      </span>
    </button>
  );
}

export function Sidebar({ page }: { page: Page | null }): ReactElement {
  const { sandboxes, desktop, keys, hosts, autoRepos, notices } = useApp();
  const isSetUp = hasWayToPay({ keys, hosts }) && autoRepos.length + sandboxes.length > 0 && page?.name !== 'welcome';
  const away = sandboxes.filter((view) => canBringBack(view) && !view.keptAside);
  return (
    <nav className="sidebar" aria-label="Main">
      <p className="brand">
        <img src="/icon.svg" alt="" /> Lidhop
      </p>
      {LINKS.filter(([name]) => name !== 'welcome' || !isSetUp).map(([name, title, Icon]) => (
        <button key={name} aria-current={page?.name === name && 'page'} onClick={() => goTo({ name })}>
          <Icon size={15} aria-hidden /> {title}
          {name === 'notices' && notices.length > 0 && <span className="count">{notices.length}</span>}
        </button>
      ))}
      <div className="away">
        {away.length > 0 && <p className="group">Away</p>}
        {away.map((view) => (
          <SandboxLink key={view.id} view={view} isCurrent={page?.name === 'sandbox' && page.id === view.id} />
        ))}
      </div>
      <Toasts />
      {desktop && (
        <button onClick={() => callWithoutReply('quit', {})}>
          <Power size={15} aria-hidden /> Quit Lidhop
        </button>
      )}
    </nav>
  );
}
