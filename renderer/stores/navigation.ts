import { create } from 'zustand';
import { createJSONStorage, persist } from 'zustand/middleware';
import type { SessionView } from '../../shared/view/handoff-views';

export const TAB_NAMES = ['Agent', 'Changes', 'Timeline', 'Shell', 'Details'] as const;
export type TabName = (typeof TAB_NAMES)[number];

export type SettingsSection = 'hosts' | 'keys' | 'plan' | 'repos' | 'defaults';

export type Page =
  | { name: 'overview' | 'notices' | 'history' | 'costs' | 'welcome' }
  | { name: 'settings'; section?: SettingsSection }
  | { name: 'sandbox'; id: string; tab?: TabName };

export type SandboxModal = 'bringBack' | 'extend' | 'raiseBudget' | 'remove' | 'network' | 'copy' | 'recover';

export type Modal =
  | { name: 'handOff'; session: SessionView }
  | { name: 'newSession'; repo?: string }
  | { name: 'auto' | 'rehearse' | 'selfHandoff'; repo: string }
  /** Undoes an entry in the repo's history, or a sandbox's last return. */
  | { name: 'undo'; repo: string; entry?: string; sandbox?: string }
  | { name: SandboxModal; id: string };

interface Navigation {
  /** Null until the app has said whether this is a first run. */
  page: Page | null;
  modal: Modal | null;
  /** The open dialog is doing something that can't be stopped, and whose outcome the user must see. */
  isLocked: boolean;
}

/** A reload comes back to the same page. */
export const useNavigation = create<Navigation>()(
  persist((): Navigation => ({ page: null, modal: null, isLocked: false }), {
    name: 'page',
    storage: createJSONStorage(() => sessionStorage),
    partialize: ({ page }) => ({ page }),
  }),
);

function navigate(to: Partial<Navigation>): void {
  if (!useNavigation.getState().isLocked) useNavigation.setState(to);
}

export const goTo = (page: Page): void => navigate({ page, modal: null });
export const openModal = (modal: Modal): void => navigate({ modal });
export const closeModal = (): void => navigate({ modal: null });

export async function withDialogLocked<T>(work: () => Promise<T>): Promise<T> {
  useNavigation.setState({ isLocked: true });
  try {
    return await work();
  } finally {
    useNavigation.setState({ isLocked: false });
  }
}
