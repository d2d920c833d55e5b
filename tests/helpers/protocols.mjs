// Model steps that make an agent ask, plan or start a server, each in the agent's own way.
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { hostUserFolder } from '../lab/host.mjs';
import { IS_THOROUGH, LAB } from '../lab/places.mjs';
import { AGENTS, scene, until } from './index.mjs';

export const RELEASES = (IS_THOROUGH ? ['pinned', 'older'] : ['pinned']).flatMap((release) =>
  AGENTS.map((agent) => [agent, release]),
);

/** A scene whose host has that release of the agent. */
export async function sceneWith(agent, release, options) {
  const s = await scene(options);
  if (release === 'older') {
    const bin = join(s.host.home, '.lidhop/agents/node_modules/.bin');
    hostUserFolder(join(s.host.home, '.lidhop'));
    mkdirSync(bin, { recursive: true });
    symlinkSync(join(LAB, 'agents/older/node_modules/.bin', agent), join(bin, agent));
  }
  return s;
}

const choice = (header, question, ...labels) => ({
  header,
  question,
  options: labels.map((label) => ({ label, description: `Use ${label}` })),
});
export const DATABASE = choice('Database', 'Which database?', 'Postgres', 'SQLite');
export const CHECKS = { ...choice('Checks', 'Which checks?', 'Lint', 'Types', 'Tests'), multiSelect: true };

export const askChoices = (agent, choices) =>
  agent === 'claude'
    ? { tool: 'AskUserQuestion', input: { questions: choices.map((each) => ({ multiSelect: false, ...each })) } }
    : {
        tool: 'request_user_input',
        input: {
          questions: choices.map(({ header, question, options }) => ({ id: header, header, question, options })),
        },
      };

const planFileIn = (request) => /\/[^\s"`]*\/plans\/[\w-]+\.md/.exec(request)[0];

export const proposePlan = (agent, plan) =>
  agent === 'claude'
    ? [
        { tool: 'Write', input: (request) => ({ file_path: planFileIn(request), content: plan }) },
        { tool: 'ExitPlanMode' },
      ]
    : [{ say: `<proposed_plan>\n${plan}\n</proposed_plan>` }];

/** A command that needs an approval unless approvals are skipped. */
export const needingApproval = (agent, shell) => ({
  shell,
  input: agent === 'codex' ? { sandbox_permissions: 'require_escalated', justification: 'Please.' } : {},
});

export const startServer = (agent) => ({
  shell: `node -e "require('net').createServer((socket) => socket.end('up\\n')).listen(4567)"`,
  input: agent === 'claude' ? { run_in_background: true } : { yield_time_ms: 250 },
});
export const ASK_SERVER = 'cat </dev/tcp/127.0.0.1/4567';

/** The tool results in the last request that the model was sent. */
export function resultsOf({ model }) {
  const { messages, input } = model.requests.at(-1).body;
  return (input ?? messages.flatMap(({ content }) => content))
    .filter(({ type }) => type === 'tool_result' || type === 'function_call_output')
    .map(({ content, output }) => JSON.stringify(content ?? output));
}

export const untilState = (s, id, expected) =>
  until(`the agent is ${JSON.stringify(expected)}`, () =>
    Object.entries(expected).every(([name, value]) => s.host.stateOf(id)[name] === value),
  ).catch((error) => {
    throw new Error(`${error.message}\n${JSON.stringify(s.host.stateOf(id).sessions)}`);
  });

export const untilSaid = (s, id, summary) => untilState(s, id, { agentState: 'done', summary });
