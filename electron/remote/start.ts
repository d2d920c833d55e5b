// Runs Lidhop's program on a host. Compiling it takes longer than Node takes to start, and a handoff starts it three times.
import { existsSync, readFileSync } from 'node:fs';
import { Script } from 'node:vm';
import writeFileAtomic from 'write-file-atomic';
import { codeCacheOf } from './code-cache';

/** The build puts main.ts here, bundled into a function. */
declare const PROGRAM_TEXT: string;

const cacheFile = codeCacheOf(__filename);
const cachedData = existsSync(cacheFile) ? readFileSync(cacheFile) : undefined;
const script = new Script(PROGRAM_TEXT, { filename: __filename, cachedData });
// V8's cache holds only the functions that have run, so it is taken at the end. No sandbox can write it.
if (process.argv[2] === 'gate' && (!cachedData || script.cachedDataRejected))
  process.once('exit', () => {
    // `lidhop host rm` may have removed the folder.
    if (existsSync(__filename)) writeFileAtomic.sync(cacheFile, script.createCachedData());
  });
(script.runInThisContext() as (...args: unknown[]) => void)(require, __filename, __dirname);
