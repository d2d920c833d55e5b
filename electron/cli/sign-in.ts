import { PassThrough } from 'node:stream';
import { AGENT_TITLES, type AgentName, planOf } from '../../shared/model/agents';
import { colouredText } from '../../shared/text/plain-text';
import { type Engine, signIn } from '../engine';
import { printNote, warn } from './terminal';

/** Standard input is read only once the agent waits for it, and can be asked a question afterwards. */
function typedInput(signal: AbortSignal): AsyncIterable<Buffer> {
  return {
    async *[Symbol.asyncIterator]() {
      const typed = new PassThrough();
      signal.addEventListener('abort', () => process.stdin.unpipe(typed.end()));
      yield* process.stdin.pipe(typed);
    },
  };
}

/** Runs an agent's own sign-in on a host, with this terminal for its input and output. */
export function signInHere(
  engine: Engine,
  request: { agent: AgentName; host: string | undefined; args?: string[] },
): ReturnType<typeof signIn> {
  const { title, termsUrl } = planOf(request.agent);
  const over = new AbortController();
  return signIn(engine, {
    ...request,
    typed: typedInput(over.signal),
    onText: (text) => process.stderr.write(colouredText(text)),
    onStart(host) {
      printNote(`This is ${AGENT_TITLES[request.agent]}’s own sign-in, running on ${host}. The login stays there.`);
      warn(`Code in a sandbox that runs on your ${title} can read it. The vendor’s terms: ${termsUrl}`);
    },
  }).finally(() => over.abort());
}
