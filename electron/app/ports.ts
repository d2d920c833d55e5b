import type { SandboxView } from '../../shared/view/views';
import { type Engine, findSandbox, forwardPort, listPorts, type PortForward } from '../engine';
import { noop } from '../system/async';
import type { AppHandlers } from './handlers';

/** The ports that the user has opened from a window. They outlast the window, since a browser tab does. */
export class OpenPorts {
  private readonly forwards = new Map<string, { id: string; forward: Promise<PortForward> }>();

  constructor(private readonly engine: Engine) {}

  readonly handlers: AppHandlers<'ports' | 'openPort'> = {
    ports: async ({ id }) => listPorts(await findSandbox(this.engine, { id, cwd: '/' })),
    openPort: async ({ id, port }) => (await this.open(id, port)).url,
  };

  private open(id: string, port: number): Promise<PortForward> {
    const key = `${id}:${port}`;
    const existing = this.forwards.get(key);
    if (existing) return existing.forward;
    const forward = findSandbox(this.engine, { id, cwd: '/' }).then((found) => forwardPort(found, { remote: port }));
    this.forwards.set(key, { id, forward });
    forward.catch(() => this.forwards.delete(key));
    return forward;
  }

  /** Frees the ports of sandboxes that have ended or come home, for the user's own servers. */
  keepOnlyFor(sandboxes: readonly SandboxView[]): void {
    for (const [key, { id, forward }] of this.forwards) {
      const state = sandboxes.find((view) => view.id === id)?.state;
      if (state === 'running' || state === 'paused' || state === 'unreachable') continue;
      this.forwards.delete(key);
      forward.then((open) => open.close(), noop);
    }
  }
}
