import type { CommandDefinition } from '../command';
import { answer } from './answer';
import { attach } from './attach';
import { auto } from './auto';
import { back } from './back';
import { complete, completion } from './completion';
import { cp } from './cp';
import { doctor } from './doctor';
import { exec } from './exec';
import { extend } from './extend';
import { FOLLOWING_COMMANDS } from './following';
import { guard } from './guard';
import { handoff } from './handoff';
import { history } from './history';
import { hook } from './hook';
import { host } from './host';
import { init } from './init';
import { keep } from './keep';
import { key } from './key';
import { login, logout } from './login';
import { logs } from './logs';
import { ls } from './ls';
import { mcp } from './mcp';
import { network } from './network';
import { notify } from './notify';
import { pause } from './pause';
import { port } from './port';
import { queue } from './queue';
import { recover } from './recover';
import { rehearse } from './rehearse';
import { resume } from './resume';
import { rm } from './rm';
import { run } from './run';
import { send } from './send';
import { status } from './status';
import { stop } from './stop';
import { ui } from './ui';
import { undo } from './undo';
import { uninstall } from './uninstall';
import { wait } from './wait';

const GROUPS: Record<string, CommandDefinition[]> = {
  'Start here': [init, handoff, back],
  'When the lid closes': [auto, ...FOLLOWING_COMMANDS, guard, keep, hook],
  'Watch and talk to an agent': [ls, status, logs, attach, send, answer, queue, wait, ui],
  'Work in a sandbox': [run, rehearse, exec, cp, port, network],
  'Control a sandbox': [extend, pause, resume, stop, recover, rm],
  'After a return': [undo, history],
  'Set up': [host, key, login, logout, notify, mcp, doctor, completion, complete, uninstall],
};

/** Every command, in the order of `--help` and docs/cli.md. */
export const COMMANDS: CommandDefinition[] = Object.entries(GROUPS).flatMap(([group, commands]) =>
  commands.map((command) => ({ ...command, group })),
);
