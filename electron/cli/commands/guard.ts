import { baseName } from '../../../shared/model/repo-path';
import { parseLease } from '../../../shared/rules/claim';
import { sleepWarning } from '../../../shared/rules/protection';
import { plainLine } from '../../../shared/text/plain-text';
import { keepHere } from '../../engine/ownership/keep';
import { findRecord } from '../../engine/sandboxes/find';
import { startGuard, stillArmed } from '../../guard/service';
import { standIn } from '../../guard/stand-in';
import { log } from '../../store/log';
import type { Context } from '../context';
import { interrupted } from '../foreground';
import { print, tell } from '../terminal';

const NEXT_STEPS = {
  bringBack: 'To bring it home: lidhop back',
  resume: 'To go on there: lidhop resume',
  extend: 'To give it more time: lidhop extend --by 30m',
};

export async function guard(context: Context, flags: { lease?: string; standIn?: boolean }): Promise<void> {
  const { engine } = context;
  const leaseMs = flags.lease === undefined ? undefined : parseLease(flags.lease);
  const said = new Map<string, string>();
  const say = (text: string, logged = text): void => {
    log(engine.home, `guard: ${logged}`);
    tell(['dim', `${new Date().toTimeString().slice(0, 8)} `], text);
  };
  const sayIfNew = (subject: string, text: string): void => {
    if (text && said.get(subject) !== text) say(plainLine(text));
    said.set(subject, text);
  };
  const stop = interrupted();
  if (flags.standIn) return standIn(engine, leaseMs, stop);
  const running = await startGuard(engine, {
    leaseMs,
    onNotice: ({ title, body, sandbox, offers }) =>
      say(`${title}. ${body}${offers ? ` ${NEXT_STEPS[offers]} ${sandbox ?? ''}` : ''}`, title),
    onChange() {
      const { protections, sleepTrouble } = running.status();
      sayIfNew('sleep', sleepWarning(sleepTrouble) ?? '');
      for (const { sessionId, repo, state, detail, fix, warnings } of protections) {
        sayIfNew(sessionId, `${baseName(repo)}: ${state}: ${detail} ${fix ?? ''}`);
        for (const warning of warnings) sayIfNew(warning, `${baseName(repo)}: ${warning}`);
      }
    },
  });
  say('Guarding the repos that have `lidhop auto on`. Ctrl-C disarms their standbys and quits.');
  await stop;
  const armed = await running.close();
  if (armed.length > 0) throw stillArmed(armed);
  context.output({ stopped: true }, () => say('Stopped. Nothing is armed.'));
}

export async function keep(context: Context, id?: string): Promise<void> {
  const record = await findRecord(context.engine, { id, cwd: context.cwd });
  context.output(await keepHere(context.engine, record), ({ note }) => print(note));
}
