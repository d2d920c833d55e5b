import { baseName } from '../model/repo-path';

const SECRET_NAME =
  /^(?:id_(?:rsa|ecdsa|ed25519)|.+\.(?:p12|pfx|key|keystore|jks|env)|\.(?:netrc|pgpass|pypirc|git-credentials)|credentials(?:\.json)?)$/i;

// Only shapes that are almost never anything else. Users stop reading a warning that is often wrong.
const SECRET_TEXT: [kind: string, pattern: RegExp][] = [
  ['a private key', /-----BEGIN [A-Z ]{0,20}PRIVATE KEY/],
  ['an AWS key', /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/],
  ['a GitHub token', /\b(?:gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{40})/],
  ['a GitLab token', /\bglpat-[\w-]{20}/],
  ['a model API key', /\bsk-(?:ant-(?!lidhop-placeholder)|proj-|svcacct-)[\w-]{24}/],
  ['a Stripe key', /\b[sr]k_live_[A-Za-z0-9]{20}/],
  ['a Slack token', /\bxox[abprs]-[\w-]{20}/],
  ['a Google API key', /\bAIza[\w-]{35}/],
  ['an npm token', /\bnpm_[A-Za-z0-9]{36}|:_authToken *= *[\w-]{8}/],
];

/** The longest stretch of text that a pattern needs to see at once. */
export const SECRET_SPAN = 100;

export function secretByName(path: string): string | undefined {
  return SECRET_NAME.test(baseName(path)) && !/example|sample|template/i.test(baseName(path))
    ? 'credentials'
    : undefined;
}

/** What kind of secret the text seems to hold. Never the secret itself. */
export function secretInText(text: string): string | undefined {
  // In a transcript a line break is the two characters \n, which would hide the start of a word.
  const plain = text.replaceAll('\\n', '\n');
  return SECRET_TEXT.find(([, pattern]) => pattern.test(plain))?.[0];
}

const WHOLE_SECRETS = [
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^]*?-----END [A-Z ]{0,20}PRIVATE KEY-----/g,
  ...SECRET_TEXT.map(([, pattern]) => new RegExp(`(?:${pattern.source})[\\w+/=-]*`, 'g')),
];

export interface Span {
  start: number;
  end: number;
}

/** Where the text holds a secret of a known shape. The spans may overlap. */
export const secretSpansIn = (text: string): Span[] =>
  WHOLE_SECRETS.flatMap((pattern) => [...text.matchAll(pattern)]).map(({ index, 0: found }) => ({
    start: index,
    end: index + found.length,
  }));

const REDACTED = [
  ...WHOLE_SECRETS,
  /\bsk-[\w-]{8,}/g,
  /(?<=\bBearer |(?:key|token|secret|password)=)[^\s&"']+/gi,
  /(?<=:\/\/)[^\s/@:]+:[^\s/@]+(?=@)/g,
];

/** For logs and reports, where hiding too much does no harm. */
export const withoutSecrets = (text: string): string =>
  REDACTED.reduce((redacted, pattern) => redacted.replace(pattern, '[removed]'), text);
