// Every command pays for what is loaded before it runs, so the large libraries must be loaded only on demand.
import { afterEach, expect, test, vi } from 'vitest';

const forbidden = [];

function forbidLoading(...libraries) {
  vi.resetModules();
  forbidden.push(...libraries);
  for (const library of libraries)
    vi.doMock(library, () => {
      throw new Error(`${library} is loaded at start-up. Use \`await import()\` where it is needed.`);
    });
}

afterEach(() => {
  for (const library of forbidden.splice(0)) vi.doUnmock(library);
});

test('the commands are declared without loading the engine or any schema', async () => {
  forbidLoading('zod');
  const { createProgram } = await import('../../electron/cli/program');
  expect(createProgram(false).helpInformation()).toContain('handoff');
});

test('the engine’s index loads no library that only some use cases need', async () => {
  forbidLoading('@pydantic/genai-prices', 'e2b', 'ssh2', 'https-proxy-agent');
  expect(await import('../../electron/engine')).toHaveProperty('listSandboxes');
});
