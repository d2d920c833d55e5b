import { Check } from 'lucide-react';
import type { ReactElement, ReactNode } from 'react';
import { LOCAL } from '../../shared/model/host';
import { hasWayToPay } from '../../shared/rules/key-problem';
import { call } from '../bridge';
import { Section } from '../components/Section';
import { DesktopSettings } from '../settings/DesktopSettings';
import { Hosts } from '../settings/Hosts';
import { Keys } from '../settings/Keys';
import { Plans } from '../settings/Plans';
import { Repos } from '../settings/Repos';
import { useApp } from '../stores/app';
import { goTo } from '../stores/navigation';
import { attempt } from '../stores/toasts';

function Step({
  number,
  isDone,
  title,
  about,
  children,
}: {
  number: number;
  isDone: boolean;
  title: string;
  about: string;
  children: ReactNode;
}): ReactElement {
  const badge = (
    <span className={isDone ? 'badge done' : 'badge'}>
      {isDone ? <Check size={12} strokeWidth={3} role="img" aria-label="Done:" /> : number}
    </span>
  );
  return (
    <div className="step">
      <Section
        title={
          <>
            {badge} {title}
          </>
        }
        about={about}
      >
        {children}
      </Section>
    </div>
  );
}

export function Welcome(): ReactElement {
  const { hosts, keys, autoRepos, desktop } = useApp();
  const defaultHost = hosts.find((host) => host.default);
  return (
    <div className="page narrow">
      <header>
        <h1>Close the lid, and your agent keeps working</h1>
        <p className="muted">
          Lidhop moves a live session and its uncommitted work to a machine that stays on, and brings both home.
        </p>
      </header>
      <Step
        number={1}
        isDone={defaultHost !== undefined}
        title="Add a host"
        about="Any Linux server that you can reach with SSH, where Lidhop needs no root. Or a cloud account."
      >
        <Hosts showsLocal={defaultHost?.name === LOCAL} />
        {!defaultHost && (
          <p className="muted">
            No server yet?{' '}
            <button className="link" onClick={() => attempt(() => call('setDefaultHost', { name: LOCAL }))}>
              Try a handoff on this computer
            </button>
          </p>
        )}
      </Step>
      <Step
        number={2}
        isDone={hasWayToPay({ keys, hosts })}
        title="Choose who pays"
        about="Sign in to your plan on your server, or save an API key. One of them is enough."
      >
        <Plans />
        <Keys />
      </Step>
      <Step
        number={3}
        isDone={autoRepos.length > 0}
        title="Choose the repos to protect"
        about="A working agent in these moves by itself when this computer sleeps."
      >
        <Repos />
        {desktop && <DesktopSettings desktop={desktop} />}
      </Step>
      <div className="actions">
        <button className="button primary" onClick={() => goTo({ name: 'overview' })}>
          Go to the overview
        </button>
      </div>
    </div>
  );
}
