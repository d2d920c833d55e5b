// `lidhop init`. A step that is done already asks nothing, so the command can be run again at any time.
import { eitherAgent } from '../../../shared/model/agents';
import { describeWhatIsSent } from '../../../shared/model/notify';
import type { AuthMode } from '../../../shared/model/payment';
import { listSome } from '../../../shared/text/quantities';
import { addNotifyTarget, askGuard, type Engine, listNotifyTargets, startBackgroundGuard } from '../../engine';
import { ensureCommand } from '../../system/launcher';
import { addShellInit, hasShellInit, profileOf, usersShell } from '../../system/shell-profile';
import type { Context } from '../context';
import { askYesNo } from '../questions';
import { showTopic } from '../show/ntfy-topic';
import { printNote, warn } from '../terminal';
import { setUpPayment } from './payment';
import { protectRepo } from './repo';
import { setUpServer } from './server';
import { beginStep, optionally, sayDone } from './steps';

export interface FirstRunResult {
  host: string;
  auth: AuthMode;
  /** The names of the places that notifications go to. */
  notifies: string[];
  /** Null unless the current repo is protected. */
  repo: string | null;
  /** Plain `claude` and `codex` follow their sessions in a new terminal. */
  follows: boolean;
  guardRunning: boolean;
}

async function addPhone(engine: Engine): Promise<string[]> {
  const names = (await listNotifyTargets(engine.home)).map(({ name }) => name);
  if (names.length > 0) {
    sayDone(`Notifications go to ${listSome(names)}.`);
    return names;
  }
  printNote(['dim', describeWhatIsSent(false)]);
  if (!(await askYesNo('Get questions and results on your phone, through the ntfy app and ntfy.sh?', false))) return [];
  const added = await optionally(() => addNotifyTarget(engine, { kind: 'ntfy', url: '', titlesOnly: false }));
  for (const warning of added?.warnings ?? []) warn(warning);
  if (added?.url) await showTopic(added.url, process.stderr);
  return added ? [added.name] : [];
}

async function followInShell({ home }: Engine): Promise<boolean> {
  const shell = usersShell();
  if (!shell) {
    printNote(
      `Start your agent with ${eitherAgent((agent) => `\`lidhop ${agent}\``)}, and the terminal follows its session.`,
    );
    return false;
  }
  const question = `Have the terminal follow a session there and back? This adds a line to ${profileOf(shell)}.`;
  if (!(await hasShellInit(shell)) && (await askYesNo(question, true)))
    await optionally(async () => addShellInit(shell, await ensureCommand(home)));
  const follows = await hasShellInit(shell);
  if (follows) sayDone(`In a new terminal, ${eitherAgent((agent) => `\`${agent}\``)} follows its session.`);
  return follows;
}

async function keepRunning(engine: Engine): Promise<boolean> {
  const isRunning = async (): Promise<boolean> => (await askGuard(engine.home)) !== undefined;
  if (
    !(await isRunning()) &&
    (await askYesNo('The Lidhop app is not running. Watch for the lid in the background instead?', true))
  )
    await optionally(() => startBackgroundGuard(engine));
  return isRunning();
}

function nextStep({ repo, follows, guardRunning }: FirstRunResult): string {
  if (!repo)
    return 'No repo was protected. `lidhop handoff` moves a session by command, and `lidhop back` brings it home.';
  if (!guardRunning) return 'Nothing is protected until the Lidhop app or `lidhop guard` runs.';
  return follows
    ? 'Ready. Open a new terminal, start your agent in this repo, and shut the lid.'
    : 'Ready. Start your agent in this repo, and shut the lid. After a restart, open the app, or use `lidhop claude`.';
}

export async function firstRun(context: Context): Promise<FirstRunResult> {
  const { engine } = context;
  beginStep(1, 'The server');
  const host = await setUpServer(engine);
  beginStep(2, 'Who pays');
  const auth = await setUpPayment(engine, host);
  beginStep(3, 'Your phone');
  const notifies = await addPhone(engine);
  beginStep(4, 'This repo');
  const repo = await protectRepo(context);
  beginStep(5, 'Your shell');
  const follows = await followInShell(engine);
  const result = { host, auth, notifies, repo, follows, guardRunning: repo !== null && (await keepRunning(engine)) };
  printNote(['bold', `\n${nextStep(result)}`]);
  return result;
}
