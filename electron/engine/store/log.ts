import { appendFileSync, mkdirSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { plainLine } from '../../../shared/plain-text';
import { MEGABYTE } from '../../../shared/quantities';
import { withoutSecrets } from '../../../shared/secrets';
import { readText } from '../../system/files';

// Several processes write here at once, which the rotating-log libraries don't allow for. One append is one line.

const LARGEST_LOG = MEGABYTE;
const logFile = (home: string): string => join(home, 'lidhop.log');

export function log(home: string, text: string): void {
  const file = logFile(home);
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
    if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) > LARGEST_LOG) renameSync(file, `${file}.1`);
    appendFileSync(file, `${new Date().toISOString()} [${process.pid}] ${withoutSecrets(plainLine(text))}\n`, {
      mode: 0o600,
    });
  } catch {
    // A full disk must not fail the work that is being logged.
  }
}

export async function lastLogLines(home: string, count: number): Promise<string[]> {
  const texts = await Promise.all([readText(`${logFile(home)}.1`), readText(logFile(home))]);
  return texts.join('').split('\n').filter(Boolean).slice(-count);
}
