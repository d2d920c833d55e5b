import { LidhopError } from '../../../shared/model/errors';
import type { SandboxProcess } from './sandbox-process';
import type { Warden } from './warden';

/** Looking at a sandbox's servers starts nothing and is not activity, or an open browser tab would keep it running. */
export function runningSandbox({ sandbox, state }: Warden): SandboxProcess {
  if (sandbox && (state.state === 'running' || state.state === 'standby')) return sandbox;
  const hint =
    state.state === 'paused'
      ? 'Run `lidhop resume` first.'
      : 'Its servers ended with it. Run `lidhop resume`, and start the server again.';
  throw new LidhopError('wrong_state', `${state.spec.id} is ${state.state}.`, hint);
}
