// Several processes write to one log at once, which the rotating-log libraries don't allow for. One append is one line.
import { appendFileSync, renameSync, statSync } from 'node:fs';
import { clip, plainLine } from '../../shared/text/plain-text';
import { MEGABYTE } from '../../shared/text/quantities';
import { withoutSecrets } from '../../shared/text/secrets';
import { readText } from './files';

const LARGEST_LOG = MEGABYTE;
const LONGEST_LINE = 4000;

/** Never throws, and never makes the file's folder: an uninstall may just have removed it. */
export function appendLine(file: string, text: string): void {
  const line = clip(withoutSecrets(plainLine(text)), LONGEST_LINE);
  try {
    if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) > LARGEST_LOG) renameSync(file, `${file}.1`);
    appendFileSync(file, `${new Date().toISOString()} [${process.pid}] ${line}\n`, { mode: 0o600 });
  } catch {
    // A full disk must not fail the work that is being logged.
  }
}

export async function lastLines(file: string, count: number): Promise<string[]> {
  const texts = await Promise.all([readText(`${file}.1`), readText(file)]);
  return texts.join('').split('\n').filter(Boolean).slice(-count);
}
