import { hostname } from 'node:os';
import { hasCode, LidhopError, reportOf } from '../../../shared/model/errors';
import type { WardenState } from '../../../shared/model/warden-state';
import { WARDEN_CALLS } from '../../../shared/protocol/calls';
import { askingSessions, isUnfinished } from '../../../shared/view/describe';
import { type SandboxView, viewOnHost } from '../../../shared/view/views';
import type { FoundSandbox, SandboxContext } from '../../cli/sandbox-command';
import { showSandbox } from '../../cli/show/sandbox';
import { printJson, warn } from '../../cli/terminal';
import type { WardenLink } from '../../client/link';
import { logReader } from '../../client/log-reader';
import { noop } from '../../system/async';
import { callerFor } from '../../wire/calls';
import { listStates, readState, type StateReader } from '../gate/gate';

function nextStepOnHost(view: SandboxView): string | undefined {
  const { id, work, overallState, state } = view;
  if (work !== 'away') return view.handedOff ? undefined : 'This is a standby. The session is still on the laptop.';
  if (askingSessions(view).length > 0) return undefined;
  if (state === 'lost' || state === 'paused') return 'Go on from your laptop.';
  if (overallState === 'working') return `Watch with \`lidhop logs ${id} -f\`.`;
  if (overallState === 'waiting') return `Answer it with \`lidhop attach ${id}\`.`;
  const what = isUnfinished(view) ? 'Go on' : 'Give it more to do';
  return `${what} with \`lidhop send ${id} --prompt TEXT\`, or bring it home on your laptop.`;
}

/** What a command is given on a host. It has no keys: a warden uses those that the laptop last sent it. */
export class HostContext implements SandboxContext {
  constructor(
    private readonly host: StateReader,
    readonly wantsJson: boolean,
  ) {}

  output<T>(value: T, show?: (value: T) => void): void {
    if (this.wantsJson) printJson(value);
    else show?.(value);
  }

  outputSandbox(view: SandboxView): void {
    this.output(view, () => showSandbox(view, nextStepOnHost));
  }

  async listSandboxes(): Promise<SandboxView[]> {
    const { sandboxes, unreadable } = await listStates(this.host);
    for (const id of unreadable) warn(`The record of ${id} can’t be read.`);
    return sandboxes
      .filter(({ spec }) => !spec.isRehearsal)
      .sort((a, b) => b.createdAt - a.createdAt)
      .map(viewOf);
  }

  whyNoSandboxes = (): Promise<string> => Promise.resolve('No sandboxes on this host.');

  async sandboxIds(): Promise<string[]> {
    return (await listStates(this.host)).sandboxes.map(({ spec }) => spec.id);
  }

  async sandbox(typedId: string | undefined): Promise<FoundSandbox> {
    const id = await this.chooseId(typedId);
    const link = this.linkTo(id);
    const view = async (): Promise<SandboxView> => viewOf(await readState(this.host, id));
    return {
      link,
      view,
      status: view,
      viewAfter: async (change) => viewOf(await change),
      async readLog(follow, onEntry) {
        await logReader(link, onEntry)({ follow });
        return follow ? viewOf(await link.call('status', { id })) : undefined;
      },
    };
  }

  private async chooseId(typedId: string | undefined): Promise<string> {
    const all = await this.listSandboxes();
    // A phone's keyboard makes the first letter a capital.
    const found = all.filter(({ id, work }) =>
      typedId === undefined ? work === 'away' : id === typedId.toLowerCase(),
    );
    const ids = found.map(({ id }) => id);
    if (ids.length > 1)
      throw new LidhopError('no_sandbox', `Several sandboxes have work: ${ids.join(', ')}.`, 'Name one.');
    const missing = typedId === undefined ? 'No sandbox here has work.' : `There is no sandbox called "${typedId}".`;
    if (ids[0] === undefined) throw new LidhopError('no_sandbox', missing);
    return ids[0];
  }

  private linkTo(id: string): WardenLink {
    const { wardens, clock } = this.host;
    const call: WardenLink['call'] = async (method, params, options) => {
      const warden = await wardens.connect(id);
      try {
        return await callerFor(WARDEN_CALLS, warden)(method, params, options);
      } catch (error) {
        if (!hasCode(error, 'protocol')) throw error;
        const hint = 'If an earlier release of Lidhop started this sandbox, do this on your laptop.';
        throw new LidhopError('protocol', reportOf(error).message, hint);
      } finally {
        warden.close();
      }
    };
    return { id, call, clock, keysFor: () => Promise.resolve({ key: null }), dropIfDead: noop };
  }
}

const viewOf = (state: WardenState): SandboxView => viewOnHost(state, hostname());
