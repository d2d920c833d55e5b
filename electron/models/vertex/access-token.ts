import { buffer } from 'node:stream/consumers';
import { type AuthClient, JWT, type JWTInput, UserRefreshClient } from 'google-auth-library';
import { messageOf } from '../../../shared/model/errors';
import { SECOND } from '../../../shared/text/quantities';
import { type Connect, sendRequest } from '../../system/http';
import { numberAt } from '../../system/json-rows';
import { CredentialRefused } from '../provider';

const SCOPE = 'https://www.googleapis.com/auth/cloud-platform';
const SILENCE_MS = 20 * SECOND;

/** A client keeps its access token, and renews it in time. Only the latest credential's is kept. */
let latest: { secret: string; client: AuthClient } | undefined;

/** So that the library's calls use the host's proxy, as the model's do. */
const fetchOver =
  (connect: Connect | undefined): typeof fetch =>
  async (input, init) => {
    const request = new Request(input, init);
    const answer = await sendRequest(new URL(request.url), {
      method: request.method,
      headers: Object.fromEntries(request.headers),
      body: Buffer.from(await request.arrayBuffer()),
      silenceMs: SILENCE_MS,
      connect,
    });
    const headers = { 'content-type': answer.headers['content-type'] ?? '' };
    return new Response(await buffer(answer), { status: answer.statusCode, headers });
  };

function newClient(secret: string, connect: Connect | undefined): AuthClient {
  const json = JSON.parse(secret) as JWTInput;
  const options = { transporterOptions: { fetchImplementation: fetchOver(connect) } };
  const client =
    json.type === 'service_account' ? new JWT({ ...options, scopes: SCOPE }) : new UserRefreshClient(options);
  client.fromJSON(json);
  return client;
}

/** `secret` is a service account's key, or a user's application default credentials. */
export async function authorizeWithGoogle(
  secret: string,
  { connect }: { connect?: Connect },
): Promise<Record<string, string>> {
  if (latest?.secret !== secret) latest = { secret, client: newClient(secret, connect) };
  try {
    return Object.fromEntries(await latest.client.getRequestHeaders());
  } catch (error) {
    const isRefusal = [400, 401, 403].includes(numberAt(error, 'response', 'status') ?? 0);
    throw isRefusal ? new CredentialRefused(messageOf(error)) : error;
  }
}
