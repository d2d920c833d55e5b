import type { AppState, Destination } from '../../shared/protocol/app-api';
import { unguarded } from '../../shared/rules/protection';
import type { Notice } from '../../shared/view/notice';
import { call, listen } from '../bridge';
import { useApp, useNow } from './app';
import { goTo, openModal, useNavigation } from './navigation';
import { attempt, showToast } from './toasts';

function navigate(destination: Destination): void {
  if (destination.to === 'overview') return;
  if (destination.to === 'handOff') openModal({ name: 'handOff', session: destination.session });
  else if (destination.to === 'bringBack') openModal({ name: 'bringBack', id: destination.id });
  else goTo({ name: 'sandbox', id: destination.id });
}

/** A sandbox's own page shows its state, and has its Bring back button. */
function isInView({ sandbox, offers }: Notice): boolean {
  const { page } = useNavigation.getState();
  return page.name === 'sandbox' && page.id === sandbox && offers === 'bringBack';
}

function show(state: AppState): void {
  const isFirstRun =
    state.sandboxes.length === 0 && (state.keys.length === 0 || !state.hosts.some((host) => host.default));
  if (state.isLoaded && !useApp.getState().isLoaded && isFirstRun) goTo({ name: 'welcome' });
  useApp.setState(state);
}

/** Lasts as long as the page. */
export function connect(): void {
  listen((event) => {
    if (event.kind === 'state') show(event.state);
    if (event.kind === 'notice' && !isInView(event.notice)) showToast(event.notice);
    if (event.kind === 'navigate') navigate(event.destination);
    // Its guard has gone with it.
    if (event.kind === 'gone')
      useApp.setState(({ protections }) => ({
        problem: event.problem,
        guard: null,
        protections: protections.map(unguarded),
      }));
  });
  attempt(async () => {
    const { state, destination } = await call('hello', {});
    show(state);
    if (destination) navigate(destination);
  });
  setInterval(() => useNow.setState(Date.now()), 1000);
}
