// The credentials of cloud platforms, in the forms that their consoles and tools give them. No error repeats one.
import { createPrivateKey } from 'node:crypto';
import type { ModelKey } from '../../shared/model/credential';
import { LidhopError } from '../../shared/model/errors';
import { PLATFORM_TITLES, type PlatformName, platformSchema } from '../../shared/model/payment';
import { parseRow, pick, type Row, textAt } from '../system/json-rows';

const HINTS: Record<PlatformName, string> = {
  bedrock: 'Give a Bedrock API key, or what `aws configure export-credentials` prints.',
  vertex: 'Give a service account’s JSON key, or the file that `gcloud auth application-default login` writes.',
};
const EXAMPLE_REGIONS: Record<PlatformName, string> = { bedrock: 'us-east-1', vertex: 'global' };
const GOOGLE_FIELDS: Partial<Record<string, string[]>> = {
  service_account: ['client_email', 'private_key'],
  authorized_user: ['client_id', 'client_secret', 'refresh_token'],
};
const GOOGLE_PROJECT = /^(?:[a-z][\w.-]*:)?[a-z\d][a-z\d-]{0,60}$/;

export interface TypedPlatform {
  name: PlatformName;
  region?: string;
  project?: string;
}

const refused = (name: PlatformName, message: string): Error => new LidhopError('bad_key', message, HINTS[name]);

export function cleanRegion({ name, region = '' }: TypedPlatform): string {
  const text = region.trim().toLowerCase() || (name === 'vertex' ? 'global' : '');
  if (platformSchema.shape.region.safeParse(text).success) return text;
  const message = text === '' ? `${PLATFORM_TITLES[name]} needs a region.` : 'That is not a region.';
  throw new LidhopError('usage', message, `Give one like --region ${EXAMPLE_REGIONS[name]}.`);
}

/** The console's CSV file has a row of names. Every other form has each name before its value. */
function awsField(text: string, name: RegExp): string | undefined {
  const rows = text.split(/[\r\n]+/).map((line) => line.split(/[,;\t]/).map((cell) => cell.replaceAll('"', '').trim()));
  for (const [place, row] of rows.entries()) {
    const column = row.findIndex((heading) => new RegExp(`^${name.source}$`, 'i').test(heading));
    if (column >= 0) return /^[\w/+=:.-]+$/.exec(rows[place + 1]?.[column] ?? '')?.[0];
  }
  const found = [...text.matchAll(new RegExp(`${name.source}["']?\\s*[:=]\\s*["']?([\\w/+=:.-]+)`, 'gi'))];
  if (found.length > 1) throw refused('bedrock', 'That has several credentials in it.');
  return found[0]?.[1];
}

function cleanAwsSecret(text: string, now: number): string {
  const accessKeyId = awsField(text, /access[ _]?key[ _]?id/);
  const secretAccessKey = awsField(text, /secret[ _]?access[ _]?key/);
  if (accessKeyId && secretAccessKey) {
    const expiresAt = Date.parse(awsField(text, /expiration/) ?? '') || undefined;
    if ((expiresAt ?? Infinity) <= now) throw refused('bedrock', 'That credential has expired.');
    return JSON.stringify({
      accessKeyId,
      secretAccessKey,
      sessionToken: awsField(text, /session[ _]?token/),
      expiresAt,
    });
  }
  if (accessKeyId ?? secretAccessKey ?? /^A[KS]IA[A-Z\d]{16}$/.test(text))
    throw refused('bedrock', 'An access key needs both its id and its secret.');
  const apiKey = text.replace(/^(?:export\s+)?AWS_BEARER_TOKEN_BEDROCK\s*=/, '').replace(/[\s"']/g, '');
  if (apiKey.startsWith('sk-') || !/^[\w/+=.-]{16,}$/.test(apiKey))
    throw refused('bedrock', 'That is not a credential for Bedrock.');
  return apiKey;
}

/** Only the two kinds that are complete in themselves. Another could have the host read a file or run a program. */
function cleanGoogleSecret(json: Row | undefined): string {
  const fields = GOOGLE_FIELDS[textAt(json, 'type') ?? ''];
  if (!Array.isArray(fields) || !fields.every((name) => textAt(json, name)))
    throw refused('vertex', 'That is neither a service account’s key nor a user’s default credentials.');
  try {
    if (json?.type === 'service_account') createPrivateKey(textAt(json, 'private_key') ?? '');
  } catch {
    throw refused('vertex', 'The private key in that file is damaged.');
  }
  return JSON.stringify(pick(json, ['type', 'quota_project_id', ...fields]));
}

export function cleanPlatformKey(
  typed: TypedPlatform,
  pasted: string,
  now = Date.now(),
): Pick<ModelKey, 'key' | 'platform'> {
  const { name } = typed;
  const platform = { name, region: cleanRegion(typed) };
  const text = pasted.trim();
  if (text === '') throw refused(name, 'No credential was given.');
  if (name === 'bedrock') return { key: cleanAwsSecret(text, now), platform };
  const json = parseRow(text.slice(text.indexOf('{'), text.lastIndexOf('}') + 1));
  const key = cleanGoogleSecret(json);
  const project = typed.project?.trim() || (textAt(json, 'project_id') ?? textAt(json, 'quota_project_id') ?? '');
  if (!GOOGLE_PROJECT.test(project))
    throw new LidhopError('usage', 'Vertex AI needs the id of a Google Cloud project.', 'Give it with --project.');
  return { key, platform: { ...platform, project } };
}
