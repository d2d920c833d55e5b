import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import type { Instruction } from '../../../shared/protocol/keeper-calls';
import { removeFolder } from '../../system/remove-folder';
import { AgentRun } from './agent-run';
import type { Keeper } from './keeper';
import { noteWorkBegins } from './leftovers';
import type { TmuxJob } from './tmux';

export interface StartRequest {
  session: number;
  run: number;
  placeholderKey: string;
  instruction: Instruction | null;
  briefing: string | null;
  showsUi: boolean;
}

/** Keeps each session to one run at a time. */
export class AgentRunner {
  private readonly bySession = new Map<number, AgentRun>();

  constructor(private readonly keeper: Keeper) {}

  get jobs(): TmuxJob[] {
    return [...this.bySession.values()].flatMap((run) => [...run.jobs.running]);
  }

  ofSession(position: number): AgentRun | undefined {
    return this.bySession.get(position);
  }

  /** By the number that the warden gave it. Undefined once it is over. */
  find(number: number): AgentRun | undefined {
    return [...this.bySession.values()].find(({ terms }) => terms.number === number);
  }

  async start({ session, run: number, placeholderKey, instruction, briefing, showsUi }: StartRequest): Promise<string> {
    const { keeper, bySession } = this;
    if (bySession.has(session)) throw new LidhopError('wrong_state', 'The agent is running already.');
    const folder = join(keeper.layout.keeper, `session-${session}`);
    const run = new AgentRun(keeper, { position: session, number, placeholderKey, folder, briefing });
    bySession.set(session, run);
    void run.ended.then(() => bySession.delete(session));
    try {
      await noteWorkBegins(keeper);
      await removeFolder(folder);
      await mkdir(folder, { recursive: true });
      const sessionId = await run.start(instruction);
      if (showsUi) await run.showUi();
      return sessionId;
    } catch (error) {
      await run.end();
      throw error;
    }
  }

  async endAll(): Promise<void> {
    await Promise.all([...this.bySession.values()].map((run) => run.end()));
  }
}
