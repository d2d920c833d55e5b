import type { Server } from 'node:net';
import { EGRESS_SOCKET, FORGE_SOCKET, MODEL_SOCKET } from '../../../shared/protocol/keeper-calls';
import { noop } from '../../system/async';
import { EgressProxy } from './egress-proxy';
import type { SandboxProcess } from './sandbox-process';

interface Parts {
  sandbox: SandboxProcess;
  modelProxy: Server;
  egress: EgressProxy;
  forgeProxy?: Server;
}

/** Holds a sandbox's processes and its proxies, which start and end together. */
export class RunningSandbox {
  private parts?: Parts;
  private agentCheck?: Promise<unknown>;

  get sandbox(): SandboxProcess | undefined {
    return this.parts?.sandbox;
  }

  get egress(): EgressProxy | undefined {
    return this.parts?.egress;
  }

  async open(parts: Parts): Promise<void> {
    this.parts = parts;
    await parts.sandbox.serve(MODEL_SOCKET, parts.modelProxy);
    await parts.sandbox.serve(EGRESS_SOCKET, parts.egress.server);
    if (parts.forgeProxy) await parts.sandbox.serve(FORGE_SOCKET, parts.forgeProxy);
  }

  async close(): Promise<void> {
    const { parts } = this;
    if (!parts) return;
    this.parts = undefined;
    parts.egress.setPolicy({ mode: 'none', rules: [] });
    parts.modelProxy.close();
    parts.forgeProxy?.close();
    parts.egress.server.close();
    await parts.sandbox.kill();
  }

  /** Tries the agent's program in the background. `requireAgentRuns` gives the result. */
  startAgentCheck(): void {
    this.agentCheck = this.sandbox?.keeper('tryAgent', {});
    this.agentCheck?.catch(noop);
  }

  async requireAgentRuns(): Promise<void> {
    await this.agentCheck;
  }
}
