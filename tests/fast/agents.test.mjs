import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseLaterSessionName } from '../../electron/agents/later-sessions';
import { AGENT_DEFINITIONS } from '../../electron/agents/registry';
import { sendDebugLinesTo } from '../../electron/remote/keeper/debug-reports';
import { acceptOpenedSession, currentSessionId, switchSession } from '../../electron/remote/keeper/sessions';
import { logDebug } from '../../electron/system/debug-log';
import { sessionIdSchema } from '../../shared/model/agent-schemas';
import { AGENTS } from '../../shared/model/agents';
import { settle } from './support/time.mjs';

const FIRST = '0190a1b2-0000-7000-8000-000000000001';
const LATER = '0190a1b2-0000-7000-8000-000000000002';
const newFolder = () => mkdtempSync(join(tmpdir(), 'agents-'));

test('a session id is safe as a file name and as an argument', () => {
  const unsafe = ['', '.', '..', '../x', 'a/b', 'a\\b', '--resume', 'a b', 'a\n', 'x'.repeat(200)];
  expect(unsafe.filter((id) => sessionIdSchema.safeParse(id).success)).toEqual([]);
  expect(sessionIdSchema.parse('ses_01AB')).toBe('ses_01AB');
});

describe.each(AGENTS)('%s', (agent) => {
  const definition = AGENT_DEFINITIONS[agent];

  // In Claude Code's project folder, this id would make the user's memory count as a session's files.
  test('takes no id but its own from a sandbox, however safe the name is', async () => {
    const folder = newFolder();
    const place = { home: folder, repo: folder, cwd: folder, id: 'memory' };
    await expect(definition.files(place)).rejects.toMatchObject({ code: 'protocol' });
    expect(() => definition.resumeCommand(place, {})).toThrow('can’t have made');
    expect(parseLaterSessionName(agent, 'later-sessions/memory/session/x')).toBeUndefined();
    expect(parseLaterSessionName(agent, `later-sessions/${LATER}/session/x`)).toEqual({ id: LATER, name: 'session/x' });
  });

  test('a sandbox goes on with the session that was last open, and accepts no other from a run', async () => {
    const layout = { keeper: newFolder() };
    const keeper = { spec: { agent, sessionId: null }, layout };
    const accepted = async (by, ids) => {
      const answers = [];
      for (const id of ids) answers.push(await acceptOpenedSession(by, 0, id));
      return answers;
    };
    expect(await accepted(keeper, ['memory', FIRST, LATER])).toEqual([false, true, false]);
    await switchSession(keeper, 0, LATER);

    const restarted = { spec: keeper.spec, layout };
    expect(await accepted(restarted, [FIRST, LATER])).toEqual([false, true]);
    expect(restarted.spec.sessionId).toBe(FIRST);
    await switchSession(restarted, 0, 'memory');
    expect(await currentSessionId(restarted, 0)).toBe(FIRST);
  });
});

test('the keeper’s debug lines are clipped, and a failure to send one causes no other', async () => {
  const sent = [];
  sendDebugLinesTo((_, { line }) => {
    sent.push(line);
    return Promise.reject(new Error('The link is down.'));
  });
  logDebug('x'.repeat(5000));
  await settle();
  expect(sent).toEqual(['x'.repeat(2000)]);
});
