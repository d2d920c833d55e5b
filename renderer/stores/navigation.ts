import { create } from 'zustand';
import type { SessionView } from '../../shared/view/handoff-views';

export type Page =
  { name: 'overview' | 'history' | 'costs' | 'settings' | 'welcome' } | { name: 'sandbox'; id: string };

export type Modal =
  | { name: 'handOff'; session: SessionView }
  | { name: 'auto'; repo: string }
  /** Undoes an entry in the repo's history, or a sandbox's last return. */
  | { name: 'undo'; repo: string; entry?: string; sandbox?: string }
  | { name: 'bringBack' | 'extend' | 'remove'; id: string };

export const useNavigation = create<{ page: Page; modal: Modal | null }>(() => ({
  page: { name: 'overview' },
  modal: null,
}));

export const goTo = (page: Page): void => useNavigation.setState({ page, modal: null });
export const openModal = (modal: Modal): void => useNavigation.setState({ modal });
export const closeModal = (): void => useNavigation.setState({ modal: null });
