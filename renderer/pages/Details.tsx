import type { ReactElement, ReactNode } from 'react';
import { formatAllowRule, isNamedBy } from '../../shared/model/network-policy';
import { plainLine, plainText } from '../../shared/text/plain-text';
import { plural } from '../../shared/text/quantities';
import { describeNetwork, describeSize, describeVm } from '../../shared/view/describe';
import { describePushTarget, type PushView } from '../../shared/view/push-view';
import { describeAge } from '../../shared/view/short-forms';
import type { SandboxView } from '../../shared/view/views';
import { call, openLink } from '../bridge';
import { MessageText } from '../components/MessageText';
import { Facts, Section } from '../components/Section';
import { Status } from '../components/Status';
import { useNow } from '../stores/app';
import { openModal } from '../stores/navigation';
import { attempt } from '../stores/toasts';

function Pushes({ push }: { push: PushView }): ReactElement {
  const lines = <T,>(list: T[], line: (entry: T) => ReactNode): ReactNode =>
    list.length > 0 && list.map((entry, position) => <p key={position}>{line(entry)}</p>);
  return (
    <Section title="Pushing">
      <Facts
        rows={[
          ['May push', describePushTarget(push)],
          ['Pushed', lines(push.pushed, ({ branch, commit }) => plainLine(`${branch} at ${commit.slice(0, 8)}`))],
          [
            'Pull requests',
            lines(push.pullRequests, ({ url }) => (
              <button className="link" onClick={() => openLink(url)}>
                {plainLine(url)}
              </button>
            )),
          ],
          ['Refused', lines(push.refused, ({ what, reason }) => plainLine(`${what}: ${reason}`))],
        ]}
      />
    </Section>
  );
}

function Denied({ view: { id, denied, network, isolation } }: { view: SandboxView }): ReactElement {
  const now = useNow();
  if (isolation === 'vm') return <p className="empty">The provider’s firewall does not tell Lidhop what it denies.</p>;
  if (denied.length === 0)
    return (
      <p className="empty">Nothing has been denied. What the network policy stops shows here, for you to allow.</p>
    );
  return (
    <ul className="list">
      {denied.toReversed().map((denial) => {
        const rule = formatAllowRule(denial);
        return (
          <li key={rule} className="row">
            <div className="row-text">
              <p className="clipped">{plainLine(rule)}</p>
              <p className="small muted">
                {plural(denial.count, 'time')}, last {describeAge(denial.at, now)}
              </p>
            </div>
            {isNamedBy(network, denial) ? (
              <Status tone="good" text="allowed" />
            ) : (
              <button
                className="button"
                aria-label={`Allow ${plainLine(rule)}`}
                onClick={() => attempt(() => call('changeNetwork', { id, allow: [rule], remove: [] }), id)}
              >
                Allow
              </button>
            )}
          </li>
        );
      })}
    </ul>
  );
}

export function Details({ view }: { view: SandboxView }): ReactElement {
  const { id, checkpointAt, setup } = view;
  const now = useNow();
  const isThere = view.state !== 'lost' && view.state !== 'unreachable';
  return (
    <div className="columns scrolling">
      <div>
        {view.push && <Pushes push={view.push} />}
        <Section
          title="Denied network requests"
          action={
            <button className="button" disabled={!isThere} onClick={() => openModal({ name: 'network', id })}>
              Change the network…
            </button>
          }
        >
          <Denied view={view} />
        </Section>
        <Section title="If this sandbox is lost">
          <Facts
            rows={[
              ['Last checkpoint', checkpointAt ? describeAge(checkpointAt, now) : 'None yet'],
              ['Survives', 'Files, commits and the conversation, up to that checkpoint'],
              ['Does not', 'Installed packages, running processes, ignored and temporary files'],
            ]}
          />
        </Section>
      </div>
      <div>
        <Section title="Sandbox">
          <Facts
            rows={[
              ['Repo', plainLine(view.repo)],
              ['Handed off by', view.startedBy && plainLine(view.startedBy)],
              [
                view.sessions.length > 1 ? 'Sessions' : 'Session',
                view.sessionId && view.sessions.map(({ sessionId }) => <p key={sessionId}>{sessionId}</p>),
              ],
              ['Size', describeSize(view.size, view.sizeEnforced)],
              ['Isolation', view.isolation],
              ['VM', describeVm(view)],
              ['Network', plainLine(describeNetwork(view.network, view.plainTcp))],
              ['Connection', view.unreachableBecause && <MessageText text={view.unreachableBecause} />],
              [
                'Rehearsal',
                view.rehearsalWarnings.length > 0 && <MessageText text={view.rehearsalWarnings.join(' ')} />,
              ],
              ['Set-up', setup && (setup.ok ? 'Finished' : <pre>{plainText(setup.output).slice(-600)}</pre>)],
            ]}
          />
          <div className="actions start">
            <button className="button" disabled={!isThere} onClick={() => openModal({ name: 'copy', id })}>
              Copy files…
            </button>
            <button className="button danger" onClick={() => openModal({ name: 'remove', id })}>
              Remove…
            </button>
          </div>
        </Section>
      </div>
    </div>
  );
}
