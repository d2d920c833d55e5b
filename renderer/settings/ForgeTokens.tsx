import type { ReactElement } from 'react';
import { plainLine } from '../../shared/text/plain-text';
import type { ForgeTokenView } from '../../shared/view/views';
import { call } from '../bridge';
import { TaskError } from '../components/ErrorNote';
import { Form, TextField } from '../components/fields';
import { useApp } from '../stores/app';
import { useSecretDraft } from '../stores/drafts';
import { showToast } from '../stores/toasts';
import { useTask } from '../use-task';
import { blameKeyField, KeySummary, useLastUrl } from './KeySummary';

const LABELS = { key: 'Access token', url: 'Forge’s URL' };

/** Without `saved`, the row adds a token. */
function TokenRow({ saved }: { saved?: ForgeTokenView }): ReactElement {
  // The field is emptied as soon as its token is saved, and no token is ever sent back.
  const [typed, setTyped] = useSecretDraft<{ token: string; baseUrl: string } | null>(
    `token ${saved?.baseUrl ?? ''}`,
    null,
  );
  const { url, remember } = useLastUrl('forge', saved);
  const task = useTask();
  const { isRunning, run } = task;
  const name = saved ? plainLine(saved.baseUrl) : 'Git forge';
  const save = async (fields: NonNullable<typeof typed>): Promise<void> => {
    const { warning } = await call('setForgeToken', fields);
    if (warning) showToast({ title: 'The token is saved', body: warning });
    setTyped(null);
  };
  return (
    <li aria-label={`${name} token`}>
      <KeySummary
        title={name}
        saved={saved}
        empty={{
          text: 'With a token for GitHub, GitLab, Gitea or Forgejo, a handoff can let the agent push.',
          action: 'Add a token',
        }}
        isChecking={isRunning}
        isEditing={typed !== null}
        onToggle={() => setTyped(typed ? null : { token: '', baseUrl: url || 'https://github.com' })}
        remove={() => call('removeForgeToken', { baseUrl: url }).then(remember)}
      />
      {typed && (
        <Form
          className="below stack"
          task={task}
          blame={(error) => blameKeyField(error, LABELS)}
          onSubmit={() => run(() => save(typed))}
        >
          <div className="inline">
            {!saved && (
              <TextField
                label={LABELS.url}
                required
                value={typed.baseUrl}
                onChange={(baseUrl) => setTyped({ ...typed, baseUrl })}
              />
            )}
            <TextField
              label={LABELS.key}
              type="password"
              autoFocus
              required
              value={typed.token}
              onChange={(token) => setTyped({ ...typed, token })}
            />
            <button className="button primary" disabled={isRunning}>
              Save
            </button>
          </div>
          <TaskError task={task} />
        </Form>
      )}
    </li>
  );
}

export function ForgeTokenRows(): ReactElement {
  const tokens = useApp(({ forgeTokens }) => forgeTokens);
  return (
    <>
      {tokens.map((saved) => (
        <TokenRow key={saved.baseUrl} saved={saved} />
      ))}
      <TokenRow />
    </>
  );
}
