import { type ReactElement, useState } from 'react';
import { AGENT_TITLES, eitherAgent } from '../../shared/model/agents';
import { baseName } from '../../shared/model/repo-path';
import type { AutoRepo } from '../../shared/protocol/app-api';
import { CANNOT_MOVE } from '../../shared/rules/protection';
import { plainLine } from '../../shared/text/plain-text';
import { formatDuration, formatUsd } from '../../shared/text/quantities';
import { call } from '../bridge';
import { Status } from '../components/Status';
import { Form, TextField } from '../components/fields';
import { useApp } from '../stores/app';
import { openModal } from '../stores/navigation';
import { attempt } from '../stores/toasts';
import { useLoaded } from '../use-task';

const describe = ({ host, terms, autoReturn }: AutoRepo): string =>
  `To ${host}, for up to ${formatDuration(terms.deadline)}${terms.budget === null ? '' : ` and ${formatUsd(terms.budget)}`}${autoReturn ? '; returns by itself' : ''}`;

export function Repos(): ReactElement {
  const { autoRepos, sessions, protections, busy } = useApp();
  const { value: recent = [] } = useLoaded(() => call('recentRepos', {}));
  const [other, setOther] = useState('');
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
      {repos.map((repo) => {
        const auto = autoRepos.find((each) => each.repo === repo);
        return (
          <li key={repo} className="row" aria-label={`Repo ${plainLine(baseName(repo))}`}>
            <div className="row-text">
              <strong>{plainLine(baseName(repo))}</strong>
              <p className="small muted clipped" title={repo}>
                {auto ? describe(auto) : plainLine(repo)}
              </p>
              {auto?.needsRenewal && (
                <p className="small">Agree again to bring your hooks, MCP servers and plugins along.</p>
              )}
            </div>
            {auto && <Status tone="good" text="on" />}
            <div className="actions">
              <button className="button" onClick={() => openModal({ name: 'auto', repo })}>
                {auto ? 'Change…' : 'Turn on…'}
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
            </div>
          </li>
        );
      })}
      <li>
        <Form className="row inline" onSubmit={() => openModal({ name: 'auto', repo: other })}>
          <TextField label="Another repo" placeholder="~/code/project" required value={other} onChange={setOther} />
          <button className="button">Add…</button>
        </Form>
      </li>
    </ul>
  );
}
