import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { logIgnored, setDebugSink } from '../system/debug-log';
import { appendLine, lastLines } from '../system/log-file';

const logFile = (home: string): string => join(home, 'lidhop.log');
const debugFile = (home: string): string => join(home, 'debug.log');

export function log(home: string, text: string): void {
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
  } catch (error) {
    logIgnored('make the folder for the log')(error);
  }
  appendLine(logFile(home), text);
}

export const startDebugLog = (home: string): void => setDebugSink((line) => appendLine(debugFile(home), line));

export const lastLogLines = (home: string, count: number): Promise<string[]> => lastLines(logFile(home), count);
export const lastDebugLines = (home: string, count: number): Promise<string[]> => lastLines(debugFile(home), count);
