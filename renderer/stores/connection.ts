import type { AppState, WindowDestination } from '../../shared/protocol/app-api';
import { hasWayToPay } from '../../shared/rules/key-problem';
import { unguarded } from '../../shared/rules/protection';
import { call, listen } from '../bridge';
import { useApp, useNow } from './app';
import { goTo, openModal, useNavigation } from './navigation';
import { attempt } from './toasts';

function navigate(destination: WindowDestination): void {
  if (destination.to === 'overview') goTo({ name: 'overview' });
  else if (destination.to === 'handOff') openModal({ name: 'handOff', session: destination.session });
  else if (destination.to === 'sandbox') goTo({ name: 'sandbox', id: destination.id });
  else openModal({ name: destination.to, id: destination.id });
}

function applyState(state: AppState): void {
  const isFirstRun = state.sandboxes.length === 0 && (!hasWayToPay(state) || !state.hosts.some((host) => host.default));
  if (state.isLoaded && !useNavigation.getState().page)
    useNavigation.setState({ page: { name: isFirstRun ? 'welcome' : 'overview' } });
  useApp.setState(state);
}

/** Keeps the stores up to date with the app, for as long as the page is open. */
export function connect(): void {
  listen((event) => {
    if (event.kind === 'state') applyState(event.state);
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
