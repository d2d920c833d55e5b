// Doubles of Amazon Bedrock and Google Vertex AI, written from their documentation. Each checks a call's signature, and
// passes it on to the scripted model with the platform's name as the key.
import { generateKeyPairSync, randomBytes, verify } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { Sha256 } from '@aws-crypto/sha256-js';
import { EventStreamCodec } from '@smithy/eventstream-codec';
import { SignatureV4 } from '@smithy/signature-v4';
import { startTlsProxy } from './tls-proxy.mjs';

export const REGIONS = { bedrock: 'eu-west-1', vertex: 'europe-west1' };
export const PROJECT = 'lab-project';
export const AWS_KEYS = {
  accessKeyId: 'ASIALABLABLABLABLAB1',
  secretAccessKey: 'lab/secret+key',
  sessionToken: 'lab-session',
};
export const BEDROCK_API_KEY = 'ABSKlab-bedrock-api-key';
/** What a laptop's agent sends to Vertex, since a double can't be its way to Google's sign-in. */
export const LAPTOP_TOKEN = 'ya29.laptop';

const HOSTS = {
  bedrock: `bedrock-runtime.${REGIONS.bedrock}.amazonaws.com`,
  vertex: `${REGIONS.vertex}-aiplatform.googleapis.com`,
  signIn: 'oauth2.googleapis.com',
};
const BEDROCK_PATH = /^\/model\/([^/]+)\/(invoke|invoke-with-response-stream|count-tokens)$/;
const VERTEX_PATH = new RegExp(
  `^/v1/projects/${PROJECT}/locations/${REGIONS.vertex}/publishers/anthropic/models/([^/:]+):(rawPredict|streamRawPredict)$`,
);

/** Signs the request again, with AWS's own library, which Lidhop does not sign with. */
async function isSignedForAws({ method, url, headers }, body) {
  if (headers.authorization === `Bearer ${BEDROCK_API_KEY}`) return true;
  const names = /SignedHeaders=([^,]+)/.exec(headers.authorization)?.[1].split(';') ?? [];
  if (!names.includes('host') || headers['x-amz-security-token'] !== AWS_KEYS.sessionToken) return false;
  const signer = new SignatureV4({
    service: 'bedrock',
    region: REGIONS.bedrock,
    credentials: AWS_KEYS,
    sha256: Sha256,
    applyChecksum: false,
  });
  const { pathname, searchParams } = new URL(url, 'https://bedrock');
  const signed = await signer.sign(
    {
      method,
      path: pathname,
      query: Object.fromEntries(searchParams),
      body,
      headers: Object.fromEntries(names.map((name) => [name, headers[name]])),
    },
    {
      signingDate: new Date(headers['x-amz-date'].replace(/(....)(..)(..)T(..)(..)/, '$1-$2-$3T$4:$5:')),
      signableHeaders: new Set(names),
    },
  );
  return signed.headers.authorization === headers.authorization;
}

function asAwsStream(serverSent) {
  const codec = new EventStreamCodec(
    (bytes) => Buffer.from(bytes).toString(),
    (text) => Buffer.from(text),
  );
  const text = (value) => ({ type: 'string', value });
  const headers = {
    ':message-type': text('event'),
    ':event-type': text('chunk'),
    ':content-type': text('application/json'),
  };
  const messageOf = ([, json]) =>
    codec.encode({ headers, body: Buffer.from(JSON.stringify({ bytes: btoa(json), p: 'abc' })) });
  return Buffer.concat([...serverSent.toString('latin1').matchAll(/^data: (.*)$/gm)].map(messageOf));
}

/** `url` serves both without TLS, for a laptop. `refused` has each request that was not signed rightly. */
export async function startPlatforms(folder, model) {
  const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const accessTokens = new Set([LAPTOP_TOKEN]);
  const platforms = {
    refused: [],
    isRevoked: false,
    serviceAccount: {
      type: 'service_account',
      project_id: PROJECT,
      client_email: `agent@${PROJECT}.iam.gserviceaccount.com`,
      private_key: privateKey.export({ type: 'pkcs8', format: 'pem' }),
    },
    userCredentials: {
      type: 'authorized_user',
      client_id: 'lab',
      client_secret: 'lab-client-secret',
      refresh_token: '1//lab-refresh',
    },
  };
  const json = (status, value) => ({ status, type: 'application/json', body: JSON.stringify(value) });

  function isGranted(form) {
    if (form.get('grant_type') === 'refresh_token')
      return form.get('refresh_token') === platforms.userCredentials.refresh_token;
    const [header, claims, signature] = form.get('assertion').split('.');
    const { iss, aud, scope, exp } = JSON.parse(Buffer.from(claims, 'base64url'));
    return (
      verify('sha256', Buffer.from(`${header}.${claims}`), publicKey, Buffer.from(signature, 'base64url')) &&
      [iss, aud, scope].join() ===
        [
          platforms.serviceAccount.client_email,
          `https://${HOSTS.signIn}/token`,
          'https://www.googleapis.com/auth/cloud-platform',
        ].join() &&
      exp * 1000 > Date.now()
    );
  }

  function grant(body) {
    if (platforms.isRevoked || !isGranted(new URLSearchParams(String(body))))
      return json(400, { error: 'invalid_grant', error_description: 'Invalid JWT Signature.' });
    const access_token = `ya29.${randomBytes(12).toString('hex')}`;
    accessTokens.add(access_token);
    return json(200, { access_token, expires_in: 3600, token_type: 'Bearer' });
  }

  async function ask(name, modelId, body, stream) {
    const { anthropic_version: version, ...fields } = JSON.parse(body);
    if (!version?.startsWith(`${name}-`) || fields.model) return json(400, { message: 'Malformed input request.' });
    const request = { ...fields, stream, model: modelId.replace(/^.*anthropic\.|-v\d.*|@.*/g, '') };
    const answer = await fetch(`${model.url}/v1/messages`, {
      method: 'POST',
      headers: { 'x-api-key': name },
      body: JSON.stringify(request),
    });
    const text = (await answer.text()).replace('"msg_', name === 'bedrock' ? '"msg_bdrk_' : '"msg_vrtx_');
    if (name === 'bedrock' && stream && answer.ok)
      return { status: 200, type: 'application/vnd.amazon.eventstream', body: asAwsStream(Buffer.from(text)) };
    return { status: answer.status, type: answer.headers.get('content-type'), body: text };
  }

  async function answer(request, body) {
    const path = decodeURIComponent(request.url.split('?')[0].replaceAll('%2F', '%252F'));
    if (request.headers.host === HOSTS.signIn) return grant(body);
    const [, modelId, action] = BEDROCK_PATH.exec(path) ?? VERTEX_PATH.exec(path) ?? [];
    if (!modelId) return json(404, { message: 'No such path.' });
    const name = path.startsWith('/model/') ? 'bedrock' : 'vertex';
    const isSigned =
      name === 'bedrock'
        ? await isSignedForAws(request, body)
        : accessTokens.has(request.headers.authorization?.slice(7));
    if (platforms.isRevoked || !isSigned) {
      platforms.refused.push(path);
      return name === 'bedrock'
        ? json(403, { message: 'The request signature we calculated does not match the signature you provided.' })
        : json(401, {
            error: { code: 401, status: 'UNAUTHENTICATED', message: 'Request had invalid authentication credentials.' },
          });
    }
    if (path.includes('count-tokens')) return json(200, { input_tokens: 100, inputTokens: 100 });
    return ask(name, modelId, body, /stream/i.test(action));
  }

  async function handle(request, response) {
    const { status, type, body } = await buffer(request)
      .then((bytes) => answer(request, bytes))
      .catch((error) => json(500, { message: String(error) }));
    response.writeHead(status, { 'content-type': type }).end(body);
  }
  const proxy = await startTlsProxy(folder, Object.values(HOSTS), handle);
  const plain = createServer(handle);
  await once(plain.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(platforms, proxy, {
    url: `http://127.0.0.1:${plain.address().port}`,
    close() {
      proxy.close();
      plain.close().closeAllConnections();
    },
  });
}
