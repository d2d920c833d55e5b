// An agent on the laptop. Its sessions have real files in their agent's format, but no process and no program.
import { randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { transcriptPath } from '../../../electron/agents/claude/format';
import { datedPath } from '../../../electron/agents/codex/format';
import { AGENT_DEFINITIONS } from '../../../electron/agents/registry';

export class FakeLocalAgent {
  /** The open sessions, as `liveSessions` gives them. */
  sessions = [];
  /** Why the agent would not run Lidhop's hook, if it wouldn't. */
  fenceGap = null;
  /** By session id: what it waits to be told. */
  questions = {};
  /** By session id, and then by the member's name: the error with which that fails. */
  faults = {};

  /** Replaces, for every agent, each member that would look for a process, signal one or run the agent's program. */
  constructor(home, onChange) {
    Object.assign(this, { home, onChange });
    vi.stubEnv('CLAUDE_CONFIG_DIR', home);
    vi.stubEnv('CODEX_HOME', this.codexHome);
    const spies = Object.entries(AGENT_DEFINITIONS).flatMap(([name, definition]) => {
      const fakes = {
        liveSessions: () => this.sessions.filter(({ agent }) => agent === name).map((session) => ({ ...session })),
        end: ({ id }) => this.close(id),
        fenceGap: () => this.fenceGap,
        openQuestion: ({ id }) => this.questions[id] ?? null,
        checkCanEnd: () => undefined,
        reopen: () => undefined,
        setFence: () => undefined,
        setMcpServer: () => undefined,
      };
      return Object.entries(fakes).map(([member, fake]) =>
        vi.spyOn(definition, member).mockImplementation(async (...args) => {
          const fault = this.faults[args[0]?.id]?.[member];
          if (fault) throw fault;
          return fake(...args);
        }),
      );
    });
    onTestFinished(() => {
      for (const spy of spies) spy.mockRestore();
      vi.unstubAllEnvs();
    });
  }

  get codexHome() {
    return join(dirname(this.home), 'codex');
  }

  /** Opens a session that is at work, and returns its id. */
  async open(cwd, agent = 'claude') {
    const id = randomUUID();
    const [transcript, row] =
      agent === 'claude'
        ? [
            await transcriptPath({ home: this.home, cwd, id }),
            { type: 'user', sessionId: id, cwd, message: { role: 'user', content: 'Do the task.' } },
          ]
        : [
            datedPath(this.codexHome, `rollout-2026-01-01T10-00-00-${id}.jsonl`),
            { type: 'session_meta', payload: { id, cwd } },
          ];
    mkdirSync(dirname(transcript), { recursive: true });
    writeFileSync(transcript, `${JSON.stringify(row)}\n`);
    const updatedAt = Math.max(0, ...this.sessions.map((session) => session.updatedAt)) + 1;
    this.sessions.push({ agent, id, cwd, activity: 'working', updatedAt });
    this.onChange();
    return id;
  }

  isOpen(id) {
    return this.sessions.some((session) => session.id === id);
  }

  setActivity(id, activity) {
    this.sessions.find((session) => session.id === id).activity = activity;
    this.onChange();
  }

  close(id) {
    this.sessions = this.sessions.filter((session) => session.id !== id);
    this.onChange();
  }
}
