// `~/.lidhop/bin/lidhop`: the laptop's commands for a sandbox, from a shell on its host.
import type { Command } from 'commander';
import { answer } from '../../cli/commands/answer';
import { attach } from '../../cli/commands/attach';
import { extend } from '../../cli/commands/extend';
import { logs } from '../../cli/commands/logs';
import { ls } from '../../cli/commands/ls';
import { send } from '../../cli/commands/send';
import { status } from '../../cli/commands/status';
import { stop } from '../../cli/commands/stop';
import { programOf } from '../../cli/definition';
import { asksForJson, exitAfter, runCommand } from '../../cli/run-program';
import { systemClock } from '../../system/clock';
import type { StateReader } from '../gate/gate';
import { wardenProcesses } from '../gate/wardens';
import { HostContext } from './context';

export function createHostProgram(host: StateReader, wantsJson: boolean): Command {
  const commands = [ls, status, logs, attach, send, answer, extend, stop];
  return programOf(commands, (_command, _definition, work) => work(new HostContext(host, wantsJson))).description(
    'The sandboxes on this host. All other commands are on your laptop.',
  );
}

export function runHostCli(hostFolder: string, args: readonly string[]): Promise<never> {
  const wantsJson = asksForJson(args);
  const host = { hostFolder, clock: systemClock, wardens: wardenProcesses(hostFolder) };
  return exitAfter(() => runCommand(createHostProgram(host, wantsJson), args), wantsJson);
}
