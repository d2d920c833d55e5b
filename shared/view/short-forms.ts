import { formatDuration } from '../text/quantities';

export const describeAge = (time: string, now: number): string => `${formatDuration(now - Date.parse(time))} ago`;

export const shortSessionId = (id: string): string => `${id.slice(0, 8)}…${id.slice(-4)}`;
