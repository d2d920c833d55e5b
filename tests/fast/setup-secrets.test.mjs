import { describe, expect, test } from 'vitest';
import { maskSecrets, restoreSecrets, secretsGap, SetupSecrets } from '../../electron/agents/setup-secrets';

const SERVER = { kind: 'mcp-server', name: 'my-db' };
const HOOK = { kind: 'hook', name: 'Stop' };
const SETTING = { kind: 'setting', name: 'env' };
const RANDOM = 'a8Kq02mZx7Lp93bYt5Wc41Rd';

describe('secrets in an agent’s settings', () => {
  test.each([
    [SERVER, { env: { GITHUB_TOKEN: 'hunter2' } }, 'hunter2', 'GITHUB_TOKEN'],
    [SERVER, { env: { WORKSPACE: 'x9$k!2' } }, 'x9$k!2', 'WORKSPACE'],
    [SERVER, { env: { DATABASE_URL: 'postgres://me:hunter2@db/x' } }, 'hunter2', 'DATABASE_URL'],
    [SERVER, { headers: { Authorization: 'Bearer hunter' } }, 'hunter', 'MY_DB_AUTHORIZATION'],
    [SERVER, { http_headers: { 'X-Team': RANDOM } }, RANDOM, 'MY_DB_X_TEAM'],
    [SERVER, { args: ['--token', 'hunter2', '-v'] }, 'hunter2', 'MY_DB_TOKEN'],
    [SERVER, { args: ['--api-key=hunter2'] }, 'hunter2', 'MY_DB_API_KEY'],
    [SERVER, { args: ['serve', RANDOM] }, RANDOM, 'MY_DB_ARGUMENT'],
    [SERVER, { args: ['-e', 'PGPASSWORD=hunter2'] }, 'hunter2', 'PGPASSWORD'],
    [SERVER, { args: ['--header', 'X-Api-Key: hunter2'] }, 'hunter2', 'MY_DB_X_API_KEY'],
    [SERVER, { args: ['postgres://me:hun@ter2@db/x'] }, 'ter2', 'MY_DB_PASSWORD'],
    [SERVER, { url: 'https://x.example/mcp?a=1&key=hunter2' }, 'hunter2', 'MY_DB_KEY'],
    [SERVER, { url: `https://x.example/s/${RANDOM}/mcp` }, RANDOM, 'MY_DB_URL'],
    [SERVER, { oauth: { clientSecret: 'hunter2' } }, 'hunter2', 'MY_DB_CLIENT_SECRET'],
    [HOOK, { command: 'tell --token "hunter 2" now' }, 'hunter 2', 'HOOK_TOKEN'],
    [HOOK, { command: `curl -H 'Authorization: Bearer hunter' x` }, 'hunter', 'HOOK_AUTHORIZATION'],
    [SETTING, { set: { STRIPE_KEY: 'hunter2' } }, 'hunter2', 'STRIPE_KEY'],
    [SETTING, { note: `Use ghp_${'a'.repeat(36)} here` }, 'ghp_', 'SETTING_TOKEN'],
  ])('%j %j moves only when named', (owner, value, secret, name) => {
    const unnamed = new SetupSecrets('scope', []);
    const without = unnamed.hide(value, owner);
    expect(JSON.stringify([without, unnamed.secrets])).not.toContain(secret);
    expect(secretsGap(owner, without.missing).fix).toBe(`To send it, add --env ${name}.`);

    const named = new SetupSecrets('scope', [name]);
    const hidden = named.hide(value, owner);
    expect(JSON.stringify(hidden)).not.toContain(secret);
    expect([hidden.missing, named.providedVariables]).toEqual([[], [name]]);
    expect(restoreSecrets(hidden.value, named.secrets)).toEqual(value);
  });

  test.each([
    [SERVER, { env: { LOG: 'debug', PORT: '8080', DIR: '/Users/me/a b', REGION: 'us-east-1', USE_AUTH: 'true' } }],
    [SERVER, { env: { TOKEN: '${TOKEN}', API: 'https://api.example/v1', TOKEN_FILE: '~/.token' } }],
    [SERVER, { headers: { Authorization: 'Bearer ${TOKEN}', Accept: 'a/b;q=0.9' } }],
    [SERVER, { bearer_token_env_var: 'TOKEN', env_http_headers: { 'X-Api-Key': 'KEY' }, env_vars: ['API_KEY'] }],
    [SERVER, { args: ['-y', '@modelcontextprotocol/server-filesystem', '--no-auth', '--port', '80'] }],
    [HOOK, { command: 'check --token "$TOKEN" --password $(pass show x)' }],
    [SETTING, { env: { MAX_THINKING_TOKENS: '8000', FLAGS: 'a=1;b' }, text: 'Pass --token to it. Basic rules.' }],
  ])('%j %j holds none', (owner, value) => {
    expect(new SetupSecrets('scope', []).hide(value, owner)).toEqual({ value, missing: [] });
  });

  test('two servers keep their own values of one variable', () => {
    const secrets = new SetupSecrets('scope', ['TOKEN']);
    const servers = ['a', 'b'].map((name) => secrets.hide({ env: { TOKEN: `of-${name}` } }, { ...SERVER, name }).value);
    expect(restoreSecrets(servers, secrets.secrets)).toEqual([{ env: { TOKEN: 'of-a' } }, { env: { TOKEN: 'of-b' } }]);
  });

  test('a command is shown without its secrets', () => {
    expect(maskSecrets('API_KEY=abc tell --token xyz -v')).toBe('API_KEY=[removed] tell --token [removed] -v');
  });
});
