import { join } from 'node:path';
import { Menu, type MenuItemConstructorOptions as Item, Tray } from 'electron';
import { AGENT_TITLES } from '../../shared/model/agents';
import type { AppState } from '../../shared/protocol/app-api';
import { CANNOT_MOVE, holderOf } from '../../shared/rules/protection';
import { clip, plainLine } from '../../shared/text/plain-text';
import { lidAnswerOf, type TrayStatus, trayStatusOf } from '../../shared/view/app-status';
import {
  askingSessions,
  canBringBack,
  controlsOf,
  describeProgress,
  isOutOfBudget,
  minutesLeft,
} from '../../shared/view/describe';
import { EXTEND_BY } from '../../shared/view/notice';
import { describeSpent } from '../../shared/view/payment-text';
import { QUESTION_VERBS } from '../../shared/view/question-text';
import { shortRepoName } from '../../shared/view/repo-names';
import { reportsLine } from '../../shared/view/report';
import { sessionLabel } from '../../shared/view/session-names';
import type { SandboxView } from '../../shared/view/views';
import type { SessionView } from '../../shared/view/handoff-views';
import { forWindow } from '../../shared/view/window-text';
import type { TrayActions } from './actions';

// A menu reads & as the mark of a shortcut.
const label = (text: string): string => clip(plainLine(text), 100).replaceAll('&', '&&');

const isListed = (view: SandboxView): boolean => canBringBack(view) && !view.keptAside;

function sessionItems(session: SessionView, { protections, busy, sandboxes }: AppState, actions: TrayActions): Item[] {
  const name = shortRepoName(session.repo);
  const { state, reason, sandbox: id } = protections.find(({ sessionId }) => sessionId === session.id) ?? {};
  // Its sandbox has an item of its own.
  if (holderOf(session.id, sandboxes)) return [];
  if (state === 'held' && id)
    return [
      { label: label(`Keep ${name} here`), click: () => actions.call('control', { id, action: 'keep' }) },
      { label: label(`Bring back ${name}…`), click: () => actions.goTo({ to: 'bringBack', id }) },
    ];
  if (reason === CANNOT_MOVE)
    return [
      {
        label: label(`${AGENT_TITLES[session.agent]} in ${session.repo} can’t be handed off`),
        click: () => actions.goTo({ to: 'overview' }),
      },
    ];
  const doing = busy[session.id]?.doing;
  const facts = `${AGENT_TITLES[session.agent]}, ${session.activity ?? 'closed'}${state === 'ready' ? ', protected' : ''}`;
  return [
    {
      label: label(doing ? `${name}: ${doing}…` : `Hand off ${name} (${facts})…`),
      enabled: !doing,
      click: () => actions.goTo({ to: 'handOff', session }),
    },
  ];
}

function sandboxItem(view: SandboxView, { busy, sessions, sandboxes }: AppState, actions: TrayActions): Item {
  const { id } = view;
  const can = controlsOf(view);
  const name = shortRepoName(view.repo);
  const hasNamesake = sandboxes.some(
    (other) => other !== view && isListed(other) && shortRepoName(other.repo) === name,
  );
  const facts = [
    busy[id]?.doing ?? describeProgress(view),
    minutesLeft(view, Date.now()),
    describeSpent(view),
    hasNamesake && id,
  ];
  const control = (text: string, action: 'pause' | 'resume' | 'stop' | 'keep', enabled: boolean): Item => ({
    label: text,
    enabled,
    click: () => actions.call('control', { id, action }),
  });
  const isOpenHere =
    view.work === 'away' && sessions.some((session) => view.sessions.some(({ sessionId }) => sessionId === session.id));
  const submenu: Item[] = [
    { label: 'Bring back…', click: () => actions.goTo({ to: 'bringBack', id }) },
    ...(isOpenHere ? [control('Keep working here', 'keep', true)] : []),
    { label: 'Open terminal', click: () => actions.goTo({ to: 'sandbox', id }) },
    isOutOfBudget(view)
      ? { label: 'Raise the budget…', click: () => actions.goTo({ to: 'raiseBudget', id }) }
      : {
          label: `Extend by ${EXTEND_BY}`,
          enabled: can.extend,
          click: () => actions.call('extend', { id, by: EXTEND_BY }),
        },
    can.resume ? control('Resume', 'resume', true) : control('Pause', 'pause', can.pause),
    control('Stop', 'stop', can.stop),
  ];
  return { label: label(`${name}: ${facts.filter(Boolean).join(' · ')}`), id, submenu };
}

function questionItems(view: SandboxView, actions: TrayActions): Item[] {
  return askingSessions(view).map((session) => ({
    label: label(
      `${shortRepoName(view.repo)}: ${sessionLabel(view.sessions, session)} ${QUESTION_VERBS[session.question.kind]}…`,
    ),
    click: () => actions.goTo({ to: 'sandbox', id: view.id }),
  }));
}

function menuFor(state: AppState, actions: TrayActions): Item[] {
  const { text, fix, warnings } = lidAnswerOf(state, null);
  const checkpointTimes = state.protections.flatMap(({ state: kind, checkpointAt }) =>
    kind === 'ready' && checkpointAt ? Date.parse(checkpointAt) : [],
  );
  const lastCheckpoint =
    checkpointTimes.length > 0 && !fix
      ? `Last checkpoint at ${new Date(Math.min(...checkpointTimes)).toTimeString().slice(0, 5)}`
      : null;
  const openOverview = (): void => actions.goTo({ to: 'overview' });
  const groups: Item[][] = [
    [
      { label: label(text), enabled: false },
      ...(fix ? [{ label: label(forWindow(fix)), click: openOverview }] : []),
      ...[...warnings, ...state.protections.flatMap((protection) => protection.warnings)].map((warning) => ({
        label: label(forWindow(warning)),
        click: openOverview,
      })),
      ...(lastCheckpoint ? [{ label: lastCheckpoint, enabled: false }] : []),
    ],
    state.reports.length > 0 ? [{ label: label(reportsLine(state.reports)), click: openOverview }] : [],
    state.sandboxes.flatMap((view) => questionItems(view, actions)),
    state.sessions.flatMap((session) => sessionItems(session, state, actions)),
    state.sandboxes.filter(isListed).map((view) => sandboxItem(view, state, actions)),
    [
      { label: 'Open Lidhop', click: () => actions.goTo() },
      ...(state.desktop?.update
        ? [{ label: 'Update and restart', click: () => actions.call('installUpdate', {}) }]
        : []),
      { label: 'Quit', role: 'quit' },
    ],
  ];
  return groups
    .filter((group) => group.length > 0)
    .flatMap((group, position) => (position > 0 ? [{ type: 'separator' }, ...group] : group));
}

const iconFor = (status: TrayStatus): string =>
  join(__dirname, 'renderer', 'tray', `${status}${process.platform === 'darwin' ? 'Template' : ''}.png`);

/** Returns the function that keeps the tray up to date. */
export function createTray(actions: TrayActions): (state: AppState) => void {
  const tray = new Tray(iconFor('ready'));
  if (process.platform === 'win32') tray.on('click', () => actions.goTo());
  let shownMenu = '';
  return (state) => {
    const template = menuFor(state, actions);
    const status = trayStatusOf(state);
    // Setting the menu closes it on some desktops, so it is set only when it, or what an item acts on, has changed.
    const text = JSON.stringify([template, status, state.sessions.map(({ id }) => id)]);
    if (text === shownMenu) return;
    shownMenu = text;
    tray.setImage(iconFor(status));
    tray.setToolTip(`Lidhop: ${plainLine(lidAnswerOf(state, null).text)}`);
    tray.setContextMenu(Menu.buildFromTemplate(template));
  };
}
