import type { ReactElement } from 'react';
import type { AppState } from '../../shared/protocol/app-api';
import { call } from '../bridge';
import { Status } from '../components/Status';
import { attempt } from '../stores/toasts';

export function DesktopSettings({ desktop }: { desktop: NonNullable<AppState['desktop']> }): ReactElement {
  const { launchesAtLogin, hasCommand } = desktop;
  return (
    <ul className="list">
      <li>
        <label className="row">
          <span className="row-text">
            <strong>Launch at login</strong>
            <span className="small muted block">Repos are protected only while Lidhop runs.</span>
          </span>
          <input
            type="checkbox"
            role="switch"
            checked={launchesAtLogin}
            onChange={() => attempt(() => call('setLaunchAtLogin', { isOn: !launchesAtLogin }))}
          />
        </label>
      </li>
      <li className="row">
        <div className="row-text">
          <strong>Command line</strong>
          <p className="small muted">
            <code>lidhop</code> does all of this from a terminal.
          </p>
        </div>
        {hasCommand ? (
          <Status tone="good" text="installed" />
        ) : (
          <button className="button" onClick={() => attempt(async () => [await call('installCommand', {})])}>
            Put it on the PATH
          </button>
        )}
      </li>
    </ul>
  );
}
