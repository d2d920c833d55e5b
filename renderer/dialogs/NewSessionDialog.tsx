import { type ReactElement, useId, useState } from 'react';
import { AGENT_TITLES, type AgentName, AGENTS, DEFAULT_AGENT } from '../../shared/model/agents';
import { call } from '../bridge';
import { SelectField, TextField } from '../components/fields';
import { useDraft } from '../stores/drafts';
import { closeModal } from '../stores/navigation';
import { useLoaded } from '../use-task';
import { CancelButton, Dialog } from './Dialog';
import { HandoffDialog } from './HandoffDialog';

/** Asks where and with which agent, and then goes on as a handoff does. */
export function NewSessionDialog(given: { repo?: string }): ReactElement {
  const listId = useId();
  const { value: recent = [] } = useLoaded(() => call('recentRepos', {}));
  const [typed, setTyped] = useDraft<{ repo: string; agent: AgentName }>(`new session ${given.repo ?? ''}`, {
    repo: given.repo ?? '',
    agent: DEFAULT_AGENT,
  });
  const [isChosen, setChosen] = useState(false);
  if (isChosen) return <HandoffDialog repo={typed.repo.trim()} agent={typed.agent} />;
  const footer = (
    <>
      <CancelButton onClick={closeModal} />
      <button className="button primary" disabled={typed.repo.trim() === ''}>
        Next
      </button>
    </>
  );
  return (
    <Dialog
      title="New session"
      about="An agent starts in a sandbox, on the repo as it is now."
      footer={footer}
      onClose={closeModal}
      onSubmit={() => setChosen(true)}
    >
      <TextField
        label="Repo"
        placeholder="~/code/project"
        list={listId}
        value={typed.repo}
        onChange={(repo) => setTyped({ ...typed, repo })}
      />
      <datalist id={listId}>
        {recent.map((repo) => (
          <option key={repo} value={repo} />
        ))}
      </datalist>
      <SelectField
        label="Agent"
        value={typed.agent}
        onChange={(agent) => setTyped({ ...typed, agent })}
        options={AGENTS.map((agent) => [agent, AGENT_TITLES[agent]])}
      />
    </Dialog>
  );
}
