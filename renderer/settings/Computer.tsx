import type { ReactElement } from 'react';
import { plainText } from '../../shared/text/plain-text';
import { call } from '../bridge';
import { useApp } from '../stores/app';
import { attempt } from '../stores/toasts';
import { useLoaded } from '../use-task';
import { ActionRow } from './ActionRow';

function LaunchAtLogin({ isOn }: { isOn: boolean }): ReactElement {
  return (
    <li>
      <label className="row">
        <span className="row-text">
          <strong>Launch at login</strong>
          <span className="small muted block">Repos are protected only while Lidhop runs.</span>
        </span>
        <input
          type="checkbox"
          role="switch"
          checked={isOn}
          onChange={() => attempt(() => call('setLaunchAtLogin', { isOn: !isOn }))}
        />
      </label>
    </li>
  );
}

/** How Lidhop fits into this computer: its login, its shell and its agents. */
export function Computer(): ReactElement {
  const desktop = useApp((state) => state.desktop);
  const shell = useLoaded(() => call('shellStatus', {}));
  const follow = async (): Promise<string> => {
    await call('addShellInit', {});
    shell.reload();
    return 'It holds in each new terminal.';
  };
  return (
    <ul className="list">
      {desktop?.update && (
        <ActionRow
          title={`Lidhop ${plainText(desktop.update)} is ready`}
          about="Agents in sandboxes work on meanwhile."
          action="Update and restart"
          work={async () => void (await call('installUpdate', {}))}
        />
      )}
      {desktop && <LaunchAtLogin isOn={desktop.launchesAtLogin} />}
      {shell.value && (
        <ActionRow
          title="Follow in the terminal"
          about={`Your terminal shows a session that has moved, and reopens it when it is home. This takes a line in ${plainText(shell.value.file)}.`}
          action="Add the line"
          done={shell.value.isAdded && 'added'}
          work={follow}
        />
      )}
      {desktop && (
        <ActionRow
          title="Command line"
          about={
            <>
              <code>lidhop</code> does all of this from a terminal.
            </>
          }
          action="Put it on the PATH"
          done={desktop.hasCommand && 'installed'}
          work={() => call('installCommand', {})}
        />
      )}
      <ActionRow
        title="Lidhop’s tools for your agents"
        about="With its MCP server, you can tell an agent to hand itself off."
        action="Register"
        work={async () => (await call('registerMcp', {})).join(' ')}
      />
    </ul>
  );
}
