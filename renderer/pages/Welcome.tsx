import { Check } from 'lucide-react';
import type { ReactElement, ReactNode } from 'react';
import { hostFacts, LOCAL } from '../../shared/model/host';
import { hasWayToPay } from '../../shared/rules/key-problem';
import { repoProblem } from '../../shared/rules/protection';
import { call } from '../bridge';
import { Section } from '../components/Section';
import { Computer } from '../settings/Computer';
import { Hosts } from '../settings/Hosts';
import { Keys } from '../settings/Keys';
import { Notifications } from '../settings/Notifications';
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
  const { hosts, keys, autoRepos, notifyTargets } = useApp();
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
        isDone={defaultHost !== undefined && hostFacts(defaultHost).outlivesSleep}
        title="Pick a server"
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
        <Keys isBrief />
      </Step>
      <Step
        number={3}
        isDone={autoRepos.some((auto) => !repoProblem(auto, { hosts, keys }))}
        title="Protect a repo"
        about="Lidhop rehearses it on the server first. A working agent there then moves by itself when this computer sleeps."
      >
        <Repos />
      </Step>
      <Step
        number={4}
        isDone={notifyTargets.length > 0}
        title="Add your phone, if you like"
        about="With this computer off, you then hear of questions and results, and answer by a button."
      >
        <Notifications />
      </Step>
      <Step
        number={5}
        isDone={false}
        title="Make it part of your day, if you like"
        about="All of this is also in Settings."
      >
        <Computer />
      </Step>
      <div className="actions">
        <button className="button primary" onClick={() => goTo({ name: 'overview' })}>
          Go to the overview
        </button>
      </div>
    </div>
  );
}
