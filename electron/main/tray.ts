import { join } from 'node:path';
import { Menu, type MenuItemConstructorOptions, Tray } from 'electron';
import type { AppRequest, AppState } from '../../shared/api';
import { canBringBack, describeCost, describeState, lidAnswer } from '../../shared/describe';
import { plainLine } from '../../shared/plain-text';
import { baseName } from '../../shared/repo-path';
import { AGENT_TITLES } from '../../shared/spec';

export interface TrayActions {
  request(request: AppRequest): void;
  openWindow(): void;
}

// A menu reads & as the mark of a shortcut.
const label = (text: string): string => plainLine(text).replaceAll('&', '&&');

function menuFor(state: AppState, actions: TrayActions): MenuItemConstructorOptions[] {
  const action = (text: string, request: AppRequest & { id: string }): MenuItemConstructorOptions => {
    const busy = state.busy[request.id];
    return { label: label(busy ? `${busy}…` : text), enabled: !busy, click: () => actions.request(request) };
  };
  const sessions = state.sessions.map(({ id, agent, repo, activity }) =>
    action(`Hand off ${baseName(repo)} (${AGENT_TITLES[agent]}, ${activity ?? 'closed'})`, { action: 'handOff', id }),
  );
  const sandboxes = state.sandboxes.filter(canBringBack).map((view) => {
    const status = view.state === 'running' ? view.agentState : describeState(view, Date.now());
    return action(`Bring back ${baseName(view.repo)} (${view.id}, ${status}, ${describeCost(view)})`, {
      action: 'bringBack',
      id: view.id,
    });
  });
  const groups: MenuItemConstructorOptions[][] = [
    [{ label: lidAnswer(state).text, enabled: false }],
    sessions,
    sandboxes,
    [
      { label: 'Open Lidhop', click: () => actions.openWindow() },
      { label: 'Quit', role: 'quit' },
    ],
  ];
  return groups
    .filter((group) => group.length > 0)
    .flatMap((group, position) => (position > 0 ? [{ type: 'separator' }, ...group] : group));
}

/** Returns the function that keeps it up to date. */
export function createTray(actions: TrayActions): (state: AppState) => void {
  const tray = new Tray(join(__dirname, 'renderer', process.platform === 'darwin' ? 'trayTemplate.png' : 'tray.png'));
  let shown = '';
  return (state) => {
    const template = menuFor(state, actions);
    // Setting the menu closes it on some desktops, so only when it, or what an item acts on, has changed.
    const text = JSON.stringify([template, state.sessions.map(({ id }) => id)]);
    if (text === shown) return;
    shown = text;
    tray.setToolTip(`Lidhop: ${lidAnswer(state).text}`);
    tray.setContextMenu(Menu.buildFromTemplate(template));
  };
}
