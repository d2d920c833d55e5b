import type { AppState, WindowDestination } from '../../shared/protocol/app-api';
import { hasWayToPay } from '../../shared/rules/key-problem';
import { unguarded } from '../../shared/rules/protection';
import type { Notice } from '../../shared/view/notice';
import { call, listen } from '../bridge';
import { useApp, useNow } from './app';
import { goTo, openModal, useNavigation } from './navigation';
import { attempt, dismissAnswered, showToast } from './toasts';

function navigate(destination: WindowDestination): void {
  if (destination.to === 'overview') return;
  if (destination.to === 'handOff') openModal({ name: 'handOff', session: destination.session });
  else if (destination.to === 'bringBack') openModal({ name: 'bringBack', id: destination.id });
  else goTo({ name: 'sandbox', id: destination.id });
}

/** Such a notice needs no toast: the sandbox's own page shows its state, with its question and a Bring back button. */
function isInView({ sandbox, offers }: Notice): boolean {
  const { page } = useNavigation.getState();
  return page.name === 'sandbox' && page.id === sandbox && (offers === 'bringBack' || offers === 'answer');
}

function applyState(state: AppState): void {
  const isFirstRun = state.sandboxes.length === 0 && (!hasWayToPay(state) || !state.hosts.some((host) => host.default));
  if (state.isLoaded && !useApp.getState().isLoaded && isFirstRun) goTo({ name: 'welcome' });
  useApp.setState(state);
  dismissAnswered(state.sandboxes);
}

/** Keeps the stores up to date with the app, for as long as the page is open. */
export function connect(): void {
  listen((event) => {
    if (event.kind === 'state') applyState(event.state);
    if (event.kind === 'notice' && !isInView(event.notice)) showToast(event.notice);
    if (event.kind === 'navigate') navigate(event.destination);
    // `lidhop ui` has stopped, and the guard that it ran has stopped with it.
    if (event.kind === 'gone')
      useApp.setState(({ protections }) => ({
        problem: event.problem,
        guard: null,
        protections: protections.map(unguarded),
      }));
  });
  attempt(async () => {
    const { state, destination } = await call('hello', {});
    applyState(state);
    if (destination) navigate(destination);
  });
  setInterval(() => useNow.setState(Date.now()), 1000);
}
