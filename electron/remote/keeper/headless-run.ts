import { AGENT_TITLES, type AgentName } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { deferred, withTimeout } from '../../system/async';
import { type AgentRun, endJob, type RunListener, takesNoPrompt } from './agent-run';
import { START_MS } from './launch';
import { noteLine, outcomeOf, type RunProgress } from './outcome';
import { type JobOptions, runInTmux } from './tmux';

export interface HeadlessRun extends AgentRun {
  /** The session that the agent says it has opened. Fails if the agent ends or stays silent first. */
  openedSession(): Promise<string>;
}

export const didNotStart = (agent: AgentName, why: string): LidhopError =>
  new LidhopError('agent_did_not_start', `${AGENT_TITLES[agent]} did not start in the sandbox: ${why}`);

/** Runs the agent on one prompt. It reports on its standard output, and exits when it has finished. */
export async function startHeadlessRun(
  agent: AgentName,
  options: JobOptions,
  prompt: string,
  listener: RunListener,
): Promise<HeadlessRun> {
  const progress: RunProgress = {};
  const opened = deferred<string>();
  const onLine = async (line: string): Promise<void> => {
    const parsed = AGENT_DEFINITIONS[agent].parseLine(line);
    if (parsed.sessionId) opened.resolve(parsed.sessionId);
    noteLine(progress, parsed);
    await listener.onEvents(parsed.events ?? []);
  };
  const job = await runInTmux({ ...options, input: prompt, onLine });
  const exit = job.exitCode.then((exitCode) => {
    const outcome = outcomeOf(progress, exitCode);
    opened.reject(didNotStart(agent, outcome.detail ?? 'it ended at once.'));
    return { exitCode, ...outcome };
  });

  return {
    job,
    exit,
    hasScreen: false,
    openedSession: () => withTimeout(opened.promise, START_MS, () => didNotStart(agent, 'it said nothing.')),
    // The agent has read its one prompt, and the warden starts another run for the next.
    send: () => Promise.reject(takesNoPrompt()),
    async end() {
      progress.wasEnded = true;
      await endJob(job);
      await exit;
    },
  };
}
