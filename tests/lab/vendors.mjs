// Doubles of Anthropic's and OpenAI's sign-in and plan endpoints, under their real names. Model calls go on to the scripted
// model, with the key "plan".
import { randomBytes } from 'node:crypto';
import { request as httpRequest } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { decompress } from 'fzstd';
import { startTlsProxy } from './tls-proxy.mjs';

const NAMES = ['*.anthropic.com', '*.claude.com', 'claude.ai', '*.openai.com', 'chatgpt.com'];
/** Every token begins with one of these, so that a search can find any. */
export const TOKEN_MARKS = ['sk-ant-oat01-lab', 'sk-ant-ort01-lab', 'lab-chatgpt-'];
export const SIGN_IN_CODE = 'lab-code';
const CLAUDE_SCOPES = 'user:inference user:profile user:sessions:claude_code user:mcp_servers user:file_upload';
const ACCOUNT = '11111111-2222-4333-8444-555555555555';

function jwt(lifeSeconds) {
  const part = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  const auth = { chatgpt_account_id: ACCOUNT, chatgpt_user_id: 'user-lab', chatgpt_plan_type: 'plus' };
  const claims = {
    exp: Math.floor(Date.now() / 1000) + lifeSeconds,
    email: 'me@example.test',
    'https://api.openai.com/auth': auth,
  };
  return `${part({ alg: 'none' })}.${part(claims)}.lab-chatgpt-${randomBytes(12).toString('hex')}`;
}

/**
 * A refresh token works once. Using one again ends its whole login, as the vendors do for a token that may have been stolen.
 * While `limitResetsAt` is in the future, the plan's limit is reached.
 */
export async function startVendors(folder, model) {
  const vendors = { requests: [], refreshes: 0, reuses: 0, refreshMs: 0, lifeSeconds: 8 * 3600, limitResetsAt: 0 };
  const accessTokens = new Set();
  const refreshTokens = new Map();

  function issue(isClaude) {
    const random = () => randomBytes(12).toString('hex');
    const access_token = isClaude ? `sk-ant-oat01-lab${random()}` : jwt(vendors.lifeSeconds);
    const refresh_token = isClaude ? `sk-ant-ort01-lab${random()}` : `lab-chatgpt-${random()}`;
    accessTokens.add(access_token);
    refreshTokens.set(refresh_token, { isUsed: false });
    const account = { account: { uuid: ACCOUNT, email_address: 'me@example.test' }, organization: { uuid: ACCOUNT } };
    const own = isClaude ? { scope: CLAUDE_SCOPES, ...account } : { id_token: jwt(3600) };
    return { token_type: 'Bearer', access_token, refresh_token, expires_in: vendors.lifeSeconds, ...own };
  }

  async function grant(isClaude, { grant_type, code, refresh_token }) {
    if (grant_type === 'authorization_code' && code === SIGN_IN_CODE) return [200, issue(isClaude)];
    const known = refreshTokens.get(refresh_token);
    if (known?.isUsed) {
      vendors.reuses++;
      vendors.signOutEverywhere();
    }
    if (grant_type !== 'refresh_token' || known?.isUsed !== false)
      return isClaude ? [400, { error: 'invalid_grant' }] : [401, { error: { code: 'refresh_token_reused' } }];
    known.isUsed = true;
    vendors.refreshes++;
    await sleep(vendors.refreshMs);
    return [200, issue(isClaude)];
  }

  function limitReached(isClaude) {
    const resets_at = Math.ceil(vendors.limitResetsAt / 1000);
    const used = {
      'x-codex-primary-used-percent': 100,
      'x-codex-primary-window-minutes': 300,
      'x-codex-primary-reset-at': resets_at,
    };
    if (!isClaude) return [429, { error: { type: 'usage_limit_reached', plan_type: 'plus', resets_at } }, used];
    const headers = {
      'anthropic-ratelimit-unified-status': 'rejected',
      'anthropic-ratelimit-unified-reset': resets_at,
      'anthropic-ratelimit-unified-representative-claim': 'five_hour',
    };
    return [429, { type: 'error', error: { type: 'rate_limit_error', message: 'Rate limited' } }, headers];
  }

  /** Returns the status, the JSON and the headers, or the path at which the scripted model is to answer. */
  async function answer({ headers }, path, body) {
    const isClaude = !/openai|chatgpt/.test(headers.host);
    const fields = () => (body[0] === 0x7b ? JSON.parse(body) : Object.fromEntries(new URLSearchParams(String(body))));
    if (path.endsWith('/oauth/token')) return grant(isClaude, fields());
    if (path.endsWith('/revoke')) return [200, {}];
    if (path.endsWith('/deviceauth/usercode'))
      return [200, { device_auth_id: 'lab', user_code: 'LAB-12345', interval: '1' }];
    if (path.endsWith('/deviceauth/token'))
      return [200, { authorization_code: SIGN_IN_CODE, code_challenge: 'lab', code_verifier: 'lab' }];
    if (path.endsWith('/hello')) return [200, {}];
    if (!accessTokens.has(headers.authorization?.replace('Bearer ', '')))
      return [401, { type: 'error', error: { type: 'authentication_error', message: 'OAuth token has expired.' } }];
    if (path === '/api/oauth/profile') {
      const organization = { uuid: ACCOUNT, organization_type: 'claude_max' };
      return [200, { account: { uuid: ACCOUNT, email: 'me@example.test', has_claude_max: true }, organization }];
    }
    if (path.endsWith('/accounts/check')) {
      const routing = { workspace_backend_origin: 'https://chatgpt.com', account_routing_override: 'NO_CONSTRAINT' };
      return [200, { accounts: [{ id: ACCOUNT, plan_type: 'plus', structure: 'personal', ...routing }] }];
    }
    const modelPath = { '/v1/messages': path, '/backend-api/codex/responses': '/v1/responses' }[path];
    if (!modelPath) return [404, {}];
    return Date.now() < vendors.limitResetsAt ? limitReached(isClaude) : modelPath;
  }

  const proxy = await startTlsProxy(folder, NAMES, async (request, response) => {
    const { method, headers } = request;
    const { pathname } = new URL(request.url, 'https://vendor');
    const body = await buffer(request).catch(() => Buffer.of());
    const reply = await answer(request, pathname, body);
    vendors.requests.push(`${method} ${headers.host}${pathname} ${Array.isArray(reply) ? reply[0] : 'model'}`);
    if (Array.isArray(reply))
      return response
        .writeHead(reply[0], { 'content-type': 'application/json', ...reply[2] })
        .end(JSON.stringify(reply[1]));
    const onward = httpRequest(model.url + reply, { method, headers: { authorization: 'Bearer plan' } }, (answered) =>
      answered.pipe(response.writeHead(answered.statusCode, answered.headers)),
    );
    onward.on('error', () => response.destroy()).end(headers['content-encoding'] === 'zstd' ? decompress(body) : body);
  });
  return Object.assign(vendors, proxy, {
    /** The agents find out at their next call. */
    expireAccessTokens: () => accessTokens.clear(),
    signOutEverywhere() {
      accessTokens.clear();
      refreshTokens.clear();
    },
  });
}
