import { LidhopError } from '../model/errors';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const MEGABYTE = 1024 * 1024;
export const GIGABYTE = 1024 * MEGABYTE;

const LONGEST_DURATION = 30 * DAY;
const UNITS = [
  ['d', DAY],
  ['h', HOUR],
  ['m', MINUTE],
  ['s', SECOND],
] as const;
const DURATION = new RegExp(`^${UNITS.map(([unit]) => `(?:(\\d+(?:\\.\\d+)?) *${unit} *)?`).join('')}$`, 'i');

export function parseDuration(text: string): number {
  const parts = DURATION.exec(text.trim());
  const total = UNITS.reduce((sum, [, length], index) => sum + Number(parts?.[index + 1] ?? 0) * length, 0);
  if (total < SECOND || total > LONGEST_DURATION) {
    throw new LidhopError(
      'usage',
      `"${text}" is not a duration between 1s and 30d.`,
      'Write it like 45s, 90m or 1h30m.',
    );
  }
  return Math.round(total);
}

/** The two largest units: `1h30m`, `45s`. */
export function formatDuration(milliseconds: number): string {
  let remaining = Math.max(0, Math.round(milliseconds / SECOND)) * SECOND;
  const first = UNITS.findIndex(([, length]) => remaining >= length);
  if (first < 0) return '0s';
  return UNITS.slice(first, first + 2)
    .map(([unit, length]) => {
      const count = Math.floor(remaining / length);
      remaining -= count * length;
      return count > 0 ? `${count}${unit}` : '';
    })
    .join('');
}

/** In the user's own time zone and language: `Jan 4, 18:00`. */
export const formatMoment = (time: number | string): string =>
  new Date(time).toLocaleString([], {
    month: 'short',
    day: 'numeric',
    hour: '2-digit',
    minute: '2-digit',
    hourCycle: 'h23',
  });

/** A comma is refused, not guessed at: `1,500` is fifteen hundred in some countries, and one and a half in others. */
export function parseUsd(text: string): number {
  const digits = /^\$? *(\d{1,6}(?:\.\d+)?|\.\d+)$/.exec(text.trim())?.[1];
  if (digits === undefined) {
    throw new LidhopError('usage', `"${text}" is not an amount in US dollars.`, 'Write it like 10 or 2.50.');
  }
  return Number(digits);
}

/** `null` is no budget. */
export function parseBudget(text: string): number | null {
  if (text.trim().toLowerCase() === 'none') return null;
  const amount = parseUsd(text);
  if (amount === 0) throw new LidhopError('usage', 'A budget of 0 lets nothing run.', 'Give more than 0, or "none".');
  return amount;
}

export function formatUsd(amount: number): string {
  return amount > 0 && amount < 0.005 ? '<$0.01' : `$${amount.toFixed(2)}`;
}

export function formatBytes(bytes: number): string {
  if (bytes >= GIGABYTE) return `${(bytes / GIGABYTE).toFixed(1)} GB`;
  if (bytes >= MEGABYTE) return `${(bytes / MEGABYTE).toFixed(1)} MB`;
  return bytes >= 1024 ? `${Math.round(bytes / 1024)} kB` : `${bytes} B`;
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}

/** `a, b, c and 4 more`, for messages that name things. */
export function listSome(items: readonly string[], most = 5): string {
  const shown = items.slice(0, most).join(', ');
  return items.length > most ? `${shown} and ${items.length - most} more` : shown;
}
