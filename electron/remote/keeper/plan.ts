// What the keeper does for sessions on the user's plan: trying the login, and counting their tokens.
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { AgentName } from '../../../shared/model/agents';
import { NO_TOKENS, type PlanFault, type PlanTokens } from '../../../shared/model/payment';
import type { SideFile } from '../../../shared/model/side-file';
import { agentsOf } from '../../../shared/model/spec';
import { clip } from '../../../shared/text/plain-text';
import { MINUTE } from '../../../shared/text/quantities';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { rowsFrom } from '../../agents/transcript-observer';
import { parseRow } from '../../system/json-rows';
import { removeFolder } from '../../system/remove-folder';
import { run } from '../../system/run';
import { installationOf, type Keeper, workEnvironment } from './keeper';

const TRIAL_MS = MINUTE;

/** Runs outside the repo, so that none of its hooks or settings apply. Null if the call worked. */
export async function tryLogin(keeper: Keeper, agent: AgentName): Promise<(PlanFault & { detail: string }) | null> {
  const { program, login = '' } = installationOf(keeper, agent);
  const { prepareTrial, trialFault } = AGENT_DEFINITIONS[agent].login;
  const home = join(keeper.layout.keeper, `login-trial-${agent}`);
  await mkdir(home, { recursive: true });
  try {
    const { args, env } = await prepareTrial({ home, login });
    const options = { cwd: home, env: { ...workEnvironment(keeper), ...env }, timeoutMs: TRIAL_MS };
    const { code, stdout, stderr } = await run(program, args, options);
    if (code === 0) return null;
    const lines = stdout.toString().trim().split('\n');
    const rows = lines.map((line) => parseRow(line)).filter((row) => row !== undefined);
    const fault = trialFault(rows) ?? {
      kind: 'outage',
      detail: stderr.trim().split('\n').at(-1) || `exit code ${code}`,
    };
    return { ...fault, detail: clip(fault.detail, 500) };
  } finally {
    await removeFolder(home);
  }
}

/** Counts the tokens in what has been added to the transcripts since the handoff, subagents' too. */
export class PlanMeter {
  private readonly offsets = new Map<string, number>();
  private readonly calls = new Map<string, PlanTokens>();

  /** `handedOff` has the size of each file that came with the handoff. */
  constructor(
    private readonly keeper: Keeper,
    private readonly handedOff: Record<string, number>,
  ) {}

  async count(files: readonly SideFile[]): Promise<PlanTokens> {
    const logins = agentsOf(this.keeper.spec).map((agent) => AGENT_DEFINITIONS[agent].login);
    const marks = logins.map(({ usageMark }) => usageMark);
    for (const { name, path } of files.filter((file) => file.path.endsWith('.jsonl'))) {
      const { rows, end } = await rowsFrom(path, this.offsets.get(name) ?? this.handedOff[name] ?? 0, marks);
      this.offsets.set(name, end);
      for (const usage of rows.flatMap((row) => logins.flatMap(({ usageIn }) => usageIn(row) ?? [])))
        this.calls.set(usage.callId, usage);
    }
    return [...this.calls.values()].reduce(
      (sum, { input, output, cached }) => ({
        input: sum.input + input,
        output: sum.output + output,
        cached: sum.cached + cached,
      }),
      NO_TOKENS,
    );
  }
}
