// What the window can set up, check and remove on this computer.
import { AGENT_TITLES } from '../../shared/model/agents';
import { errorFrom, type ErrorReport, LidhopError } from '../../shared/model/errors';
import type { Check } from '../../shared/protocol/calls';
import { diagnose, makeReport, planRoundTrips, registerMcp, requireAllHome, tryRoundTrips, uninstall } from '../engine';
import { ensureCommand, ownCommand } from '../system/launcher';
import { run } from '../system/run';
import { addShellInit, hasShellInit, profileOf, usersShell } from '../system/shell-profile';
import type { App, Desktop } from './app';
import type { AppHandlers } from './handlers';

type Method =
  | 'openLink'
  | 'setLaunchAtLogin'
  | 'installCommand'
  | 'installUpdate'
  | 'quit'
  | 'shellStatus'
  | 'addShellInit'
  | 'registerMcp'
  | 'diagnose'
  | 'testLid'
  | 'tryRoundTrips'
  | 'bugReport'
  | 'uninstall';

/** It runs apart from the app, whose guard has the system's power events in this process. */
async function testLid(): Promise<Check[]> {
  const { program, args, env } = ownCommand('doctor', '--lid', '--json');
  const { stdout } = await run(program, args, { env });
  const outcome = JSON.parse(stdout.toString()) as { lid: Check[] } | { error: ErrorReport };
  if ('error' in outcome) throw errorFrom(outcome.error);
  return outcome.lid;
}

export function computerHandlers(app: App): AppHandlers<Method> {
  const { engine } = app;
  const desktop = (): Desktop => {
    if (!app.desktop) throw new LidhopError('usage', 'Only the desktop app can do that.', 'Open the Lidhop app.');
    return app.desktop;
  };
  return {
    openLink: ({ url }) => desktop().openLink(url),
    setLaunchAtLogin: ({ isOn }) => app.perform('login', 'Saving', () => desktop().setLaunchAtLogin(isOn)),
    installCommand: () => app.perform('command', 'Installing', () => desktop().installCommand()),
    installUpdate: () => desktop().installUpdate(),
    quit: () => desktop().quit(),
    async shellStatus() {
      const shell = usersShell();
      return shell ? { file: profileOf(shell), isAdded: await hasShellInit(shell) } : null;
    },
    addShellInit: () =>
      app.perform('command', 'Saving', async () => {
        const shell = usersShell();
        if (shell) await addShellInit(shell, await ensureCommand(engine.home));
      }),
    registerMcp: () =>
      app.perform('mcp', 'Registering', async () =>
        (await registerMcp(engine)).map(({ agent, reason }) =>
          reason
            ? `${AGENT_TITLES[agent]}: ${reason}`
            : `${AGENT_TITLES[agent]} has Lidhop’s tools from its next start.`,
        ),
      ),
    diagnose: () =>
      app.perform('diagnosis', 'Checking', async () => {
        const { laptop, hosts } = await diagnose(engine);
        return [{ name: 'This computer', checks: laptop }, ...hosts];
      }),
    testLid,
    tryRoundTrips: () =>
      app.perform('round trip', 'Checking', async (watcher) => {
        const trips = await tryRoundTrips(engine, await planRoundTrips(engine, {}), watcher);
        return { trips, report: JSON.stringify(await makeReport(engine, trips), null, 2) };
      }),
    bugReport: () =>
      app.perform('diagnosis', 'Checking', async () => JSON.stringify(await makeReport(engine), null, 2)),
    uninstall: () =>
      app.perform('uninstall', 'Removing', async () => {
        const ownApp = desktop();
        await requireAllHome(engine);
        await app.withoutGuard(async () => {
          await uninstall(engine);
          await ownApp.setLaunchAtLogin(false);
        });
        ownApp.quit();
      }),
  };
}
