// The first run's repo: a rehearsal, and then automatic handoff.
import { baseName } from '../../../shared/model/repo-path';
import { rulesIn } from '../../../shared/view/setup-text';
import {
  type AutoOffer,
  autoStatus,
  offerAuto,
  runRehearsal,
  standingRequest,
  turnAutoOn,
  withObstacles,
} from '../../engine';
import { noop } from '../../system/async';
import { requireYesToRules } from '../confirm-rules';
import type { Context } from '../context';
import { handoffRequestOf } from '../handoff-request';
import { askToChoose } from '../questions';
import { showAutoOffer } from '../show/auto-offer';
import { showChecks } from '../show/lists';
import { printNote, progress, showStatusLine, warn } from '../terminal';
import { optionally, sayDone } from './steps';

async function wantsIt(offer: AutoOffer): Promise<boolean> {
  const preview = withObstacles(offer);
  const question = `Protect ${baseName(preview.repo)}?`;
  const answers = { yes: 'Yes: rehearse it, and turn it on', details: 'Show me every detail first', no: 'Not now' };
  let answer: keyof typeof answers | undefined;
  do {
    showAutoOffer(preview, offer.notes, printNote, answer === 'details');
    answer = await askToChoose(question, ['yes', 'details', 'no'] as const, (name) => answers[name]);
  } while (answer === 'details');
  return answer === 'yes';
}

/** Returns the repo, if it is protected by the end. */
export async function protectRepo(context: Context): Promise<string | null> {
  const { engine, cwd } = context;
  const { repo, on, refusal } = await autoStatus(engine, cwd);
  if (refusal) {
    printNote(`${refusal} Run \`lidhop init\` again in a project’s folder to protect it.`);
    return null;
  }
  const asked = handoffRequestOf(context, {});
  // The user is asked about the repo's own file once, though it is read at each step.
  let trust: Promise<boolean> | undefined;
  const request = {
    ...asked,
    trustRepo: (extras: string[]) => (trust ??= asked.trustRepo?.(extras) ?? Promise.resolve(false)),
  };
  const turnOn = async (): Promise<boolean> => {
    if (!(await wantsIt(await offerAuto(engine, request)))) return false;
    const watcher = { progress, detail: showStatusLine };
    const { checks } = await runRehearsal(engine, await standingRequest(engine, request), undefined, {
      watcher,
      confirm: noop,
    });
    showChecks(checks, printNote);
    // The rehearsal may have found a rule that doesn't work there.
    const { preview, consent } = await offerAuto(engine, request);
    if (rulesIn(preview.gaps).length > 0) await requireYesToRules('Turn automatic handoff on', preview.gaps, false);
    for (const warning of await turnAutoOn(engine, consent)) warn(warning);
    return true;
  };
  if (!on && !(await optionally(turnOn))) return null;
  sayDone(`Automatic handoff is on in ${repo}.`);
  return repo;
}
