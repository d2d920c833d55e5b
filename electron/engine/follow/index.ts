// What `lidhop claude` and `lidhop codex` need in order to follow a session.
export type { LeavingSession } from './end-local-session';
