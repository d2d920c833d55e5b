/** Where a session is, at one end. */
export interface SessionPlace {
  /** The agent's own folder, such as ~/.claude. */
  home: string;
  repo: string;
  cwd: string;
  /** Empty for a session that has not begun. */
  id: string;
}

export type Activity = 'working' | 'idle' | 'waiting';
