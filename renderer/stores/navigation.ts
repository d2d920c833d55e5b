import { create } from 'zustand';
import type { SessionView } from '../../shared/views';

export type Page = { name: 'overview' | 'costs' | 'settings' | 'welcome' } | { name: 'sandbox'; id: string };

export type Modal =
  | { name: 'handOff'; session: SessionView }
  | { name: 'auto'; repo: string }
  | { name: 'bringBack' | 'extend' | 'remove' | 'undo'; id: string };

export const useNavigation = create<{ page: Page; modal: Modal | null }>(() => ({
  page: { name: 'overview' },
  modal: null,
}));

export const goTo = (page: Page): void => useNavigation.setState({ page, modal: null });
export const openModal = (modal: Modal): void => useNavigation.setState({ modal });
export const closeModal = (): void => useNavigation.setState({ modal: null });
