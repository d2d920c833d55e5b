// Runs on Windows, bundled beside lidhop.cjs. It writes the scripts that `auto on` does, and prints Codex's hooks.
import { fenceCommands, writeFenceScript } from '../../../electron/engine/auto/fence-script';

const home = process.env.LIDHOP_HOME;
void writeFenceScript({ home, program: process.execPath }).then(() =>
  console.log(JSON.stringify(fenceCommands(home, 'codex'))),
);
