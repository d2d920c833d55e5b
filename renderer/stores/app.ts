import { create } from 'zustand';
import { type AppState, INITIAL_STATE } from '../../shared/protocol/app-api';
import type { SandboxView } from '../../shared/view/views';

/** A copy of the app's state. Only events change it. */
export const useApp = create<AppState>(() => INITIAL_STATE);

/** The time, for countdowns. */
export const useNow = create<number>(() => Date.now());

export const useSandbox = (id: string): SandboxView | undefined =>
  useApp(({ sandboxes }) => sandboxes.find((view) => view.id === id));
