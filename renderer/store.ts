import { create } from 'zustand';
import type { AppRequest, AppState, Bridge } from '../shared/api';

declare global {
  interface Window {
    lidhop: Bridge;
  }
}

export const useApp = create<AppState>(() => ({
  isLoaded: false,
  sessions: [],
  sandboxes: [],
  busy: {},
  missingSetup: [],
  problem: null,
}));

/** The time, for countdowns. */
export const useNow = create<number>(() => Date.now());

export const request = (what: AppRequest): void => window.lidhop.request(what);

/** Lasts as long as the page. */
export function connect(): void {
  window.lidhop.onState((state) => useApp.setState(state));
  request({ action: 'refresh' });
  setInterval(() => useNow.setState(Date.now()), 1000);
}
