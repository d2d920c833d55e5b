import { until } from '../lab/processes.mjs';

/** Takes the first option of an agent's dialog. Claude Code ignores the keys that come just after a dialog has opened. */
export const confirmDialog = (terminal, textAfter) =>
  until(`the terminal shows ${textAfter}`, async () => {
    if ((await terminal.screen()).includes(textAfter)) return true;
    await terminal.type('Enter');
    return false;
  });
