import { type ReactElement, useState } from 'react';
import { AGENT_TITLES, type AgentName, AGENTS, planOf } from '../../shared/model/agents';
import { type ErrorCode, hasCode } from '../../shared/model/errors';
import { hostFacts, isServer } from '../../shared/model/host';
import { isOnPlan } from '../../shared/model/payment';
import type { HostView } from '../../shared/view/views';
import { call, callWithoutReply, listen, openLink } from '../bridge';
import { RowError } from '../components/ErrorNote';
import { Checkbox } from '../components/fields';
import { useApp } from '../stores/app';
import { useTask } from '../use-task';
import { SignIn } from './SignIn';

const HINTS: Partial<Record<ErrorCode, string>> = {
  login_failed: 'Nothing has changed. Sign in again, and paste the whole code.',
  host_in_use: 'Stop that first.',
  agent_missing: 'Press “Set up” beside the host first.',
};

function PlanRow({ host, agent }: { host: HostView; agent: AgentName }): ReactElement {
  const { name } = host;
  const { title, termsUrl } = planOf(agent);
  const isSignedIn = host.logins?.includes(agent) === true;
  const [signIn, setSignIn] = useState<{ pane: string; printed: string }>();
  const { isRunning, error, run } = useTask();
  const start = async (): Promise<void> => {
    const pane = crypto.randomUUID();
    setSignIn({ pane, printed: '' });
    const stopListening = listen((event) => {
      if (event.kind === 'text' && event.pane === pane)
        setSignIn((shown) => shown && { pane, printed: shown.printed + event.text });
    });
    try {
      await call('signIn', { name, agent, pane });
    } catch (failure) {
      if (!hasCode(failure, 'cancelled')) throw failure;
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
            <button className="button" disabled={isRunning} onClick={() => run(() => call('signOut', { name, agent }))}>
              Sign out
            </button>
          )}
        </div>
      </div>
      {signIn && <SignIn {...signIn} />}
      <RowError error={error} hints={HINTS} />
    </li>
  );
}

function UsesPlan({ host }: { host: HostView }): ReactElement {
  const { error, run } = useTask();
  const choose = (isOn: boolean): void =>
    run(() => call('setHostAuth', { name: host.name, auth: isOn ? 'login' : 'key' }));
  return (
    <li>
      <div className="row">
        <Checkbox value={isOnPlan(hostFacts(host))} onChange={choose}>
          Handoffs to {host.name} use my plan, in place of an API key. A protected repo keeps what you agreed for it.
        </Checkbox>
      </div>
      <RowError error={error} hints={HINTS} />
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
