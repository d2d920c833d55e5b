import type { ReactElement, ReactNode } from 'react';
import type { Check } from '../../shared/protocol/calls';
import { call } from '../bridge';
import { Checks } from '../components/Checks';
import { useApp } from '../stores/app';
import { attempt } from '../stores/toasts';
import { ActionRow } from './ActionRow';
import { RemoveButton } from './RemoveButton';

const showGroups = (groups: { name: string; checks: Check[] }[]): ReactNode =>
  groups.map(({ name, checks }) => (
    <div key={name}>
      <h3>{name}</h3>
      <Checks checks={checks} />
    </div>
  ));

async function tryRoundTrips(): Promise<ReactNode> {
  const { trips, report } = await call('tryRoundTrips', {});
  return (
    <>
      {showGroups(trips)}
      <div>
        <button className="button" onClick={() => attempt(() => navigator.clipboard.writeText(report))}>
          Copy the report
        </button>
      </div>
    </>
  );
}

async function copyBugReport(): Promise<string> {
  await navigator.clipboard.writeText(await call('bugReport', {}));
  return 'Copied. Look it over before you share it.';
}

export function Upkeep(): ReactElement {
  const isDesktop = useApp(({ desktop }) => desktop !== null);
  return (
    <ul className="list">
      <ActionRow
        title="Checks"
        about="Of this computer, each host and each key, with the fix for each fault."
        action="Check everything"
        work={async () => showGroups(await call('diagnose', {}))}
      />
      <ActionRow
        title="Round trip"
        about="Each agent does a small task in a scratch repo, here and on your default host. It costs a few cents on your own accounts."
        action="Spend a few cents to try it"
        work={tryRoundTrips}
      />
      <ActionRow
        title="Lid test"
        about="Start it, count to five, and close the lid for half a minute. It shows what a handoff would have had."
        action="Test the lid"
        work={async () => <Checks checks={await call('testLid', {})} />}
      />
      <ActionRow
        title="Bug report"
        about="The checks and the logs, with no key, prompt or file’s contents."
        action="Copy a bug report"
        work={copyBugReport}
      />
      {isDesktop && (
        <li className="row">
          <div className="row-text">
            <strong>Remove Lidhop</strong>
            <p className="small muted">Only once all work is home.</p>
          </div>
          <RemoveButton
            action="Uninstall"
            title="Uninstall Lidhop?"
            about="This removes its hooks, tools and shell line, your saved keys, and this computer’s sandboxes. The app then quits, and you can delete it. Your settings and undo points stay."
            work={() => call('uninstall', {})}
          />
        </li>
      )}
    </ul>
  );
}
