import { type ReactElement, useState } from 'react';
import { plainLine } from '../../shared/text/plain-text';
import type { ForgeTokenView } from '../../shared/view/views';
import { call } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { Form, TextField } from '../components/fields';
import { useApp } from '../stores/app';
import { showToast } from '../stores/toasts';
import { useTask } from '../use-task';
import { KeySummary } from './KeySummary';

/** Without `saved`, the row adds a token. */
function TokenRow({ saved }: { saved?: ForgeTokenView }): ReactElement {
  // The field is emptied as soon as its token is saved, and no token is ever sent back.
  const [typed, setTyped] = useState<{ token: string; baseUrl: string } | null>(null);
  const { isRunning, error, run } = useTask();
  const name = saved ? plainLine(saved.baseUrl) : 'Git forge';
  const save = async (fields: NonNullable<typeof typed>): Promise<void> => {
    const { warning } = await call('setForgeToken', fields);
    if (warning) showToast({ title: 'The token is saved', body: warning, sandbox: null, offers: null });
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
        onToggle={() => setTyped(typed ? null : { token: '', baseUrl: saved?.baseUrl ?? 'https://github.com' })}
        onRemove={() => saved && run(() => call('removeForgeToken', { baseUrl: saved.baseUrl }))}
      />
      {typed && (
        <Form className="below inline" onSubmit={() => run(() => save(typed))}>
          {!saved && (
            <TextField
              label="Forge’s URL"
              required
              value={typed.baseUrl}
              onChange={(baseUrl) => setTyped({ ...typed, baseUrl })}
            />
          )}
          <TextField
            label="Access token"
            type="password"
            autoFocus
            required
            value={typed.token}
            onChange={(token) => setTyped({ ...typed, token })}
          />
          <button className="button primary" disabled={isRunning}>
            Save
          </button>
        </Form>
      )}
      {error && (
        <div className="below">
          <ErrorNote error={{ ...error, code: 'internal' }} />
        </div>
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
