import { Ellipsis } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { AGENT_TITLES, eitherAgent } from '../../shared/model/agents';
import type { AutoRepo } from '../../shared/protocol/app-api';
import { CANNOT_MOVE, repoProblem } from '../../shared/rules/protection';
import { plainLine } from '../../shared/text/plain-text';
import { formatDuration, formatUsd } from '../../shared/text/quantities';
import { repoName } from '../../shared/view/repo-names';
import { call } from '../bridge';
import { Status } from '../components/Status';
import { Form, TextField } from '../components/fields';
import { useApp } from '../stores/app';
import { useDraft } from '../stores/drafts';
import { type Modal, openModal } from '../stores/navigation';
import { attempt } from '../stores/toasts';
import { useLoaded } from '../use-task';

const describe = ({ host, terms, autoReturn }: AutoRepo): string =>
  `To ${host}, for up to ${formatDuration(terms.deadline)}${terms.budget === null ? '' : ` and ${formatUsd(terms.budget)}`}${autoReturn ? '; returns by itself' : ''}`;

function RepoRow({ repo, name }: { repo: string; name: string }): ReactElement {
  const { autoRepos, hosts, keys, busy } = useApp();
  const [showsMore, setShowsMore] = useState(false);
  const auto = autoRepos.find((each) => each.repo === repo);
  const problem = auto && repoProblem(auto, { hosts, keys });
  const changeLabel = problem?.code === 'unknown_host' ? 'Choose a host…' : 'Change…';
  const more: [label: string, modal: Modal][] = [
    ['Rehearse…', { name: 'rehearse', repo }],
    ['New session…', { name: 'newSession', repo }],
    ['Agents’ own handoffs…', { name: 'selfHandoff', repo }],
  ];
  return (
    <li aria-label={`Repo ${name}`}>
      <div className="row">
        <div className="row-text">
          <p className="clipped">
            <strong>{name}</strong>
          </p>
          <p className="small muted clipped" title={repo}>
            {auto ? plainLine(problem?.message ?? describe(auto)) : plainLine(repo)}
          </p>
          {auto?.needsRenewal && (
            <p className="small">Agree again to bring your hooks, MCP servers and plugins along.</p>
          )}
        </div>
        {auto && (problem ? <Status tone="attention" text="not protected" /> : <Status tone="good" text="on" />)}
        <div className="actions">
          <button className="button" onClick={() => openModal({ name: 'auto', repo })}>
            {auto ? changeLabel : 'Protect…'}
          </button>
          {auto && (
            <button
              className="button"
              disabled={repo in busy}
              onClick={() => attempt(() => call('turnAutoOff', { repo }))}
            >
              Turn off
            </button>
          )}
          <button
            className="button icon"
            aria-label="More"
            aria-expanded={showsMore}
            data-repeats
            onClick={() => setShowsMore(!showsMore)}
          >
            <Ellipsis size={14} aria-hidden />
          </button>
        </div>
      </div>
      {showsMore && (
        <div className="below actions">
          {more.map(([label, modal]) => (
            <button key={label} className="button" onClick={() => openModal(modal)}>
              {label}
            </button>
          ))}
        </div>
      )}
    </li>
  );
}

export function Repos(): ReactElement {
  const { autoRepos, sessions, protections } = useApp();
  const { value: recent = [] } = useLoaded(() => call('recentRepos', {}));
  const [other, setOther] = useDraft('another repo', '');
  const movable = sessions.filter(
    ({ id }) => !protections.some(({ sessionId, reason }) => sessionId === id && reason === CANNOT_MOVE),
  );
  const repos = [
    ...new Set([...autoRepos.map(({ repo }) => repo), ...movable.map(({ repo }) => repo), ...recent]),
  ].sort();
  return (
    <ul className="list">
      {repos.length === 0 && (
        <li className="row muted">
          No repo with a {eitherAgent((agent) => AGENT_TITLES[agent])} session was found. Name one below.
        </li>
      )}
      {repos.map((repo) => (
        <RepoRow key={repo} repo={repo} name={plainLine(repoName(repo, repos))} />
      ))}
      <li>
        <Form className="row inline" onSubmit={() => openModal({ name: 'auto', repo: other })}>
          <TextField label="Another repo" placeholder="~/code/project" required value={other} onChange={setOther} />
          <button className="button">Add…</button>
        </Form>
      </li>
    </ul>
  );
}
