import { chmod } from 'node:fs/promises';
import { shellQuote } from '../../../shared/text/shell-quote';
import { readText, writePrivateFile } from '../../system/files';
import { hostCommand, ownProgram } from '../paths';

const HEAD = '#!/bin/sh\n# Written by Lidhop, for the sandboxes on this host\n';

/** Points `bin/lidhop` at this release, and at the Node that runs it. A file that is not Lidhop's stays. */
export async function installHostCommand(hostFolder: string): Promise<void> {
  const file = hostCommand(hostFolder);
  const command = shellQuote(process.execPath, ownProgram(), 'cli', hostFolder);
  // A phone's SSH client may have another PATH, and a warden that this starts has to find the same programs.
  const variables = `export PATH=${shellQuote(process.env.PATH ?? '')} ELECTRON_RUN_AS_NODE=1`;
  const text = `${HEAD}${variables}\nexec ${command} "$@"\n`;
  const earlier = (await readText(file)) ?? HEAD;
  if (earlier === text || !earlier.startsWith(HEAD)) return;
  await writePrivateFile(file, text);
  await chmod(file, 0o700);
}
