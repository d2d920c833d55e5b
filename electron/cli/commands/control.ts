import { hasCode, LidhopError } from '../../../shared/model/errors';
import { parseTerms, TERM_PARSERS } from '../../../shared/model/terms';
import { plural } from '../../../shared/text/quantities';
import type { SandboxView } from '../../../shared/view/views';
import type { Engine } from '../../engine/engine';
import {
  changeNetwork,
  extendSandbox,
  pauseSandbox,
  removeSandbox,
  resumeSandbox,
  sendPrompt,
  stopSandbox,
} from '../../engine/sandboxes/control';
import type { SandboxHandle } from '../../engine/sandboxes/find';
import { recoverSandbox, type Recovery } from '../../engine/sandboxes/recover';
import type { Context } from '../context';
import { askYesNo, canAsk } from '../questions';
import { showSandbox } from '../show';
import { print, progress, showStatus, tell, warn } from '../terminal';

const changing =
  (change: (engine: Engine, found: SandboxHandle) => Promise<SandboxView>) =>
  async (context: Context, id?: string): Promise<void> =>
    context.output(await change(context.engine, await context.sandbox(id)), showSandbox);

export const pause = changing(pauseSandbox);
export const resume = changing(resumeSandbox);
export const stop = changing(stopSandbox);

export async function extend(
  context: Context,
  id: string | undefined,
  { by, budget }: { by?: string; budget?: string },
): Promise<void> {
  if (by === undefined && budget === undefined)
    throw new LidhopError('usage', 'Say what to extend.', 'Give --by 30m, --budget 20, or both.');
  // Wrong usage is reported even where there is no sandbox.
  parseTerms({ deadline: by, budget });
  await changing((engine, found) => extendSandbox(engine, found, { by, budget }))(context, id);
}

export async function network(
  context: Context,
  id: string | undefined,
  flags: { network?: string; allow?: string[]; remove?: string[] },
): Promise<void> {
  const [allow = [], remove = []] = [flags.allow, flags.remove].map((rules) => rules?.map(TERM_PARSERS.allow));
  const mode = flags.network === undefined ? undefined : TERM_PARSERS.network(flags.network);
  await changing((engine, found) => changeNetwork(engine, found, { mode, allow, remove }))(context, id);
}

export async function recover(context: Context, id: string | undefined, recovery: Recovery): Promise<void> {
  const view = await recoverSandbox(context.engine, await context.sandbox(id), recovery, {
    progress,
    detail: showStatus,
  });
  view.warnings.forEach((text) => warn(text));
  context.output(view, showSandbox);
}

export async function send(
  context: Context,
  id: string | undefined,
  { prompt, yes }: { prompt: string; yes?: boolean },
): Promise<void> {
  try {
    const view = await sendPrompt(context.engine, await context.sandbox(id), prompt);
    if (view.queued > 0) tell(`Queued. ${plural(view.queued, 'instruction')} will follow when the agent is free.`);
    context.output(view, showSandbox);
  } catch (error) {
    if (!hasCode(error, 'sandbox_lost')) throw error;
    if (!(
      yes ??
      (canAsk() &&
        (await askYesNo('The sandbox is lost. Recover it from its last checkpoint, and send this there?', true)))
    ))
      throw error;
    await recover(context, id, { prompt });
  }
}

export async function rm(
  context: Context,
  id: string | undefined,
  { force = false }: { force?: boolean },
): Promise<void> {
  const found = await context.sandbox(id, { prefersOwn: true });
  await removeSandbox(context.engine, found, force);
  context.output({ id: found.record.id, removed: true }, () => print(`Removed ${found.record.id}.`));
}
