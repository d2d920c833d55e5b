import { MINUTE, SECOND } from '../text/quantities';

/** A terminal that is left open says nothing about who is in front of it, so each sign of the user lasts only this long. */
export const WATCHED_FOR_MS = { opening: 15 * SECOND, typing: MINUTE };

/**
 * Whether somebody is at an agent's terminal now: it is connected, and they have just opened it or typed in it. The
 * warden of an earlier release knows only that the agent's own UI was opened.
 */
export const isWatched = ({ watched, interactive }: { watched?: boolean; interactive: boolean }): boolean =>
  watched ?? interactive;
