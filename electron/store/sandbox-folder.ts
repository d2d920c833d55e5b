import { join } from 'node:path';

export const sandboxesFolder = (home: string): string => join(home, 'sandboxes');

/** One of the files that this computer keeps about a sandbox. They are all removed together, by `forgetRecord`. */
export const sandboxFile = (home: string, id: string, name: string): string => join(sandboxesFolder(home), id, name);
