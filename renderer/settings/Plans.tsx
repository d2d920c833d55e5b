import { type ReactElement, useState } from 'react';
import { AGENT_TITLES, type AgentName, AGENTS, planOf } from '../../shared/model/agents';
import { hostFacts, isServer } from '../../shared/model/host';
import { isOnPlan } from '../../shared/model/payment';
import type { HostView } from '../../shared/view/views';
import { call, callWithoutReply, listen, openLink } from '../bridge';
import { RowError } from '../components/ErrorNote';
import { Checkbox } from '../components/fields';
import { useApp } from '../stores/app';
import { useTask } from '../use-task';
import { RemoveButton } from './RemoveButton';
import { SignIn } from './SignIn';

function PlanRow({ host, agent }: { host: HostView; agent: AgentName }): ReactElement {
  const { name } = host;
  const { title, termsUrl } = planOf(agent);
  const isSignedIn = host.logins?.includes(agent) === true;
  const [signIn, setSignIn] = useState<{ pane: string; printed: string }>();
  const task = useTask();
  const { isRunning, run } = task;
  const start = async (): Promise<void> => {
    const pane = crypto.randomUUID();
    setSignIn({ pane, printed: '' });
    const stopListening = listen((event) => {
      if (event.kind === 'text' && event.pane === pane)
        setSignIn((shown) => shown && { pane, printed: shown.printed + event.text });
    });
    try {
      await call('signIn', { name, agent, pane });
      // With no key, there is nothing to choose between.
      if (useApp.getState().keys.length === 0) await call('setHostAuth', { name, auth: 'login' });
    } finally {
      stopListening();
      setSignIn(undefined);
    }
  };
  return (
    <li aria-label={`${title} on ${name}`}>
      <div className="row">
        <div className="row-text">
          <strong>
            {title} on {name}
          </strong>
          <p className="small muted">
            {isSignedIn
              ? 'Signed in there.'
              : `${AGENT_TITLES[agent]}’s own sign-in runs there, and the login stays there.`}{' '}
            Code in a sandbox that uses it can read it.{' '}
            <button className="link" onClick={() => openLink(termsUrl)}>
              The vendor’s terms
            </button>
          </p>
        </div>
        <div className="actions">
          {signIn ? (
            <button className="button" onClick={() => callWithoutReply('cancelSignIn', { pane: signIn.pane })}>
              Cancel
            </button>
          ) : (
            <button className="button" disabled={isRunning} onClick={() => run(start)}>
              {isSignedIn ? 'Sign in again' : 'Sign in'}
            </button>
          )}
          {isSignedIn && !signIn && (
            <RemoveButton
              action="Sign out"
              title={`Sign out of your ${title} on ${name}?`}
              about="No sandbox there can use your plan until you sign in again."
              insisting={{ codes: ['host_in_use'], action: 'Sign out anyway' }}
              work={(force) => call('signOut', { name, agent, force })}
            />
          )}
        </div>
      </div>
      {signIn && <SignIn {...signIn} />}
      <RowError task={task} />
    </li>
  );
}

function UsesPlan({ host }: { host: HostView }): ReactElement {
  const task = useTask();
  const choose = (isOn: boolean): void =>
    task.run(() => call('setHostAuth', { name: host.name, auth: isOn ? 'login' : 'key' }));
  return (
    <li>
      <div className="row">
        <Checkbox value={isOnPlan(hostFacts(host))} onChange={choose}>
          Handoffs to {host.name} use my plan, in place of an API key. A protected repo keeps what you agreed for it.
        </Checkbox>
      </div>
      <RowError task={task} />
    </li>
  );
}

/** The sign-in to each agent's plan, on each of the user's own machines. */
export function Plans(): ReactElement {
  const hosts = useApp((state) => state.hosts).filter((host) => isServer(host) || Boolean(host.logins?.length));
  if (hosts.length === 0)
    return <p className="muted">To use your Claude or ChatGPT plan, add a server of your own first.</p>;
  return (
    <>
      {hosts.map((host) => (
        <ul key={host.name} className="list">
          {AGENTS.map((agent) => (
            <PlanRow key={agent} host={host} agent={agent} />
          ))}
          {isServer(host) && (Boolean(host.logins?.length) || isOnPlan(hostFacts(host))) && <UsesPlan host={host} />}
        </ul>
      ))}
    </>
  );
}
