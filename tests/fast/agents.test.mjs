import { mkdirSync, mkdtempSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseLaterSessionName } from '../../electron/agents/later-sessions';
import { AGENT_DEFINITIONS } from '../../electron/agents/registry';
import { sendDebugLinesTo } from '../../electron/remote/keeper/debug-reports';
import {
  acceptOpenedSession,
  currentSessionId,
  loadCurrentSession,
  switchSession,
} from '../../electron/remote/keeper/sessions';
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
    expect(['memory', FIRST, LATER].map((id) => acceptOpenedSession(keeper, id))).toEqual([false, true, false]);
    await switchSession(keeper, LATER);

    const restarted = { spec: keeper.spec, layout };
    await loadCurrentSession(restarted);
    expect([FIRST, LATER].map((id) => acceptOpenedSession(restarted, id))).toEqual([false, true]);
    expect(restarted.spec.sessionId).toBe(FIRST);
    await switchSession(restarted, 'memory');
    expect(currentSessionId(restarted)).toBe(FIRST);
  });
});

test('an agent in its terminal is followed from the end of its transcript, and into another session', async () => {
  const { codex } = AGENT_DEFINITIONS;
  const home = newFolder();
  const place = { home, repo: home, cwd: home, id: FIRST };
  async function record(id, ...rows) {
    const path = await codex.locate(place, `session/rollout-2026-01-02T03-04-05-${id}.jsonl`);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, rows.map((row) => `${JSON.stringify(row)}\n`).join(''), { flag: 'a' });
    return path;
  }
  const meta = { type: 'session_meta', payload: { cwd: home } };
  const said = (text) => ({
    type: 'response_item',
    payload: { type: 'message', role: 'assistant', content: [{ text }] },
  });

  await record(FIRST, meta, said('Old.'));
  const observer = await codex.observeTerminal(place);
  await record(FIRST, said('New.'));
  expect(await observer.poll()).toMatchObject({ sessionId: FIRST, events: [{ kind: 'text', text: 'New.' }] });
  const inAMinute = new Date(Date.now() + 60_000);
  utimesSync(await record(LATER, meta, said('Another.')), inAMinute, inAMinute);
  expect(await observer.poll()).toMatchObject({ sessionId: LATER, events: [{ kind: 'text', text: 'Another.' }] });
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
