import * as z from 'zod';
import type { ErrorReport } from './errors';
import { sandboxIdSchema } from './spec';
import type { SandboxView, SessionView } from './views';

/** All that the window and the tray show. */
export interface AppState {
  isLoaded: boolean;
  sessions: SessionView[];
  sandboxes: SandboxView[];
  /** What is being done to a session or a sandbox right now, by its id. */
  busy: Record<string, string>;
  /** The commands that must be run once before anything can be handed off. */
  missingSetup: string[];
  problem: ErrorReport | null;
}

/** What the window may ask for. The main process validates every request against this. */
export const requestSchema = z.discriminatedUnion('action', [
  z.strictObject({ action: z.literal('refresh') }),
  z.strictObject({ action: z.literal('handOff'), id: z.uuid() }),
  z.strictObject({ action: z.literal('bringBack'), id: sandboxIdSchema }),
]);
export type AppRequest = z.infer<typeof requestSchema>;

/** The renderer's one door to the rest of the app. */
export interface Bridge {
  request(request: AppRequest): void;
  onState(listener: (state: AppState) => void): void;
}
