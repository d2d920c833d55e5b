import { parseLease } from '../../../shared/claim';
import { plainLine } from '../../../shared/plain-text';
import { baseName } from '../../../shared/repo-path';
import { keepHere } from '../../engine/guard/keep';
import { startGuard, stillArmed } from '../../engine/guard/service';
import { findRecord } from '../../engine/sandboxes/find';
import { log } from '../../engine/store/log';
import type { Context } from '../context';
import { interrupted } from '../foreground';
import { print, tell, warn } from '../terminal';

export async function guard(context: Context, flags: { lease?: string }): Promise<void> {
  const { engine } = context;
  const leaseMs = flags.lease === undefined ? undefined : parseLease(flags.lease);
  const said = new Map<string, string>();
  const say = (text: string, logged = text): void => {
    log(engine.home, `guard: ${logged}`);
    tell(['dim', `${new Date().toTimeString().slice(0, 8)} `], text);
  };
  const stop = interrupted();
  const running = await startGuard(engine, {
    leaseMs,
    onNotice: ({ title, body, sandbox, offers }) =>
      say(`${title}. ${body}${offers ? ` To bring it home: lidhop back ${sandbox ?? ''}` : ''}`, title),
    onChange() {
      for (const { sessionId, repo, state, detail, fix } of running.guard.protections()) {
        const line = plainLine(`${baseName(repo)}: ${state}: ${detail} ${fix ?? ''}`);
        if (said.get(sessionId) !== line) say(line);
        said.set(sessionId, line);
      }
    },
  });
  say('Guarding the repos that have `lidhop auto on`. Ctrl-C disarms their standbys and quits.');
  const failure = await running.power.failure;
  if (failure) warn(`Sleep and lid events can’t be had (${failure}), so a session moves only when its lease runs out.`);
  await stop;
  const armed = await running.close();
  if (armed.length > 0) throw stillArmed(armed);
  context.output({ stopped: true }, () => say('Stopped. Nothing is armed.'));
}

export async function keep(context: Context, id?: string): Promise<void> {
  const record = await findRecord(context.engine, { id, cwd: context.cwd });
  context.output(await keepHere(context.engine, record), ({ note }) => print(note));
}
