// Recognises the secrets among the values in an agent's settings.
import { secretInText, secretSpansIn, type Span } from '../../shared/text/secrets';

const SECRET_WORD =
  /(?:password|passwd|passphrase|secret|token|apikey)$|^(?:pass|pwd|pat|auth|authorization|bearer|cookie|credentials?|dsn|sig|signature)$/;
/** A name that ends so says where a secret is, or how it is used. */
const ABOUT_A_SECRET =
  /^(?:file|path|dir|var|vars|env|name|limit|url|mode|type|store|helper|method|sock|ms|sec|export|refresh)$/;
/** `${NAME}` and `$(command)` say where to get a value, and `<token>` stands for one. */
const REFERENCE = /^(?:(?:Bearer|Basic|token) )?(?:\$\{\w+(?::-)?\}|\$[A-Z_][A-Z\d_]*|\$\(.*|<[\w -]+>|\*+\)?)$/;
const SWITCH = /^(?:|[01]|true|false|yes|no|on|off|none)$/i;
const PLAIN_HEADERS = /^(?:accept(?:-\w+)?|content-type|user-agent|mcp-protocol-version)$/i;
/** Numbers and versions, a few lower-case words, a model's or a region's name, a path, or a URL. */
const PLAIN_VALUE =
  /^(?:v?\d{1,6}(?:\.\d+)*[a-z]{0,2}|(?:[A-Za-z][a-z]{0,15}|[A-Z]{1,12})(?:[-_,.:/ *]+(?:[A-Za-z]{1,16}|\d{1,5}[a-z]?))*|(?:~|\.{1,2}|\$\{?\w+\}?)?\/.*|\w+:\/\/\S+|--[a-z].*)$/;

const wordsOf = (name: string): string[] =>
  name
    .replace(/([a-z\d])([A-Z])/g, '$1_$2')
    .toLowerCase()
    .split(/[^a-z\d]+/)
    .filter(Boolean);

/** Whether a variable, header, flag or setting of this name holds a secret. */
export function isSecretName(name: string): boolean {
  const words = wordsOf(name);
  if (ABOUT_A_SECRET.test(words.at(-1) ?? '')) return false;
  return words.some((word, index) => SECRET_WORD.test(word) || (word === 'key' && index > 0));
}

const isLiteral = (value: string): boolean => !SWITCH.test(value) && !REFERENCE.test(value);

export const isSecretByName = (name: string, value: string): boolean => isSecretName(name) && isLiteral(value);

/** A UUID, or a long run of mixed letters and digits. */
export const looksRandom = (word: string): boolean =>
  /^[\w+=-]{20,}$/.test(word) &&
  (/^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i.test(word) ||
    word.split(/[-_]/).some((run) => run.length >= 16 && /\d/.test(run) && /[a-z]/i.test(run)));

/** A secret inside a text, with the word that the text has for it, such as `token`. */
export interface SecretPart extends Span {
  label: string;
  /** The label is the name of a variable that the text sets. */
  isVariable: boolean;
}

interface Pattern {
  /** Its groups are `value`, and `label` if the text has a word for it. */
  regex: RegExp;
  label?: string;
  isSecret(label: string, value: string): boolean;
}

const VALUE = String.raw`["']?(?<value>(?<=")[^"]+|(?<=')[^']+|[^\s"'&;]+)`;
const always = (_label: string, value: string): boolean => isLiteral(value);

const IN_ANY_TEXT: Pattern[] = [
  { regex: /:\/\/[^\s/@:]*:(?<value>[^\s/]+)@/dg, label: 'password', isSecret: always },
  { regex: /:\/\/(?<value>[^\s/@:]+)@/dg, label: 'token', isSecret: (_label, value) => looksRandom(value) },
  {
    regex: /[?&](?<label>[\w-]+)=(?<value>[^\s"'&#]+)/dg,
    isSecret: (label, value) => isSecretByName(label === 'key' ? 'api_key' : label, value) || looksRandom(value),
  },
  { regex: new RegExp(String.raw`(?<![\w?&-])(?<label>[\w-]+)=${VALUE}`, 'dg'), isSecret: isSecretByName },
  { regex: /\b(?:Bearer|Basic) (?<value>(?=\S*[\d=])[\w.+/=~-]{8,})/dg, label: 'token', isSecret: always },
];

/** In prose these would match ordinary words. */
const IN_COMMANDS: Pattern[] = [
  { regex: new RegExp(String.raw`(?<!\S)(?<label>--[\w-]+) +(?!-)${VALUE}`, 'dg'), isSecret: isSecretByName },
  {
    regex: /(?:^|["'])(?<label>[\w-]+)["']?: *["']?(?:Bearer |Basic |token )?(?<value>[^\s"']+)/dg,
    isSecret: isSecretByName,
  },
  { regex: /(?<!\S)(?:-u|--user) +["']?[^\s:]+:(?<value>(?!\d+\s)[^\s"']+)/dg, label: 'password', isSecret: always },
  {
    regex: /(?<=https?:\/\/\S{1,200}\/)(?<value>[\w=-]{20,})(?=[/?\s"']|$)/dg,
    label: 'url',
    isSecret: (_label, value) => looksRandom(value),
  },
];

function partsMatching(text: string, pattern: Pattern): SecretPart[] {
  return [...text.matchAll(pattern.regex)].flatMap(({ groups, indices }) => {
    const [start, end] = indices?.groups?.value ?? [0, 0];
    const label = groups?.label ?? pattern.label ?? '';
    const isVariable = /^[A-Z_][A-Z\d_]*$/.test(label);
    return pattern.isSecret(label, text.slice(start, end)) ? [{ start, end, label, isVariable }] : [];
  });
}

/** The secrets in a text, in order, with none overlapping another. */
export function secretPartsIn(text: string, isCommand: boolean): SecretPart[] {
  const found = [
    ...[...IN_ANY_TEXT, ...(isCommand ? IN_COMMANDS : [])].flatMap((pattern) => partsMatching(text, pattern)),
    ...secretSpansIn(text).map((span) => ({ ...span, label: 'token', isVariable: false })),
  ].sort((a, b) => a.start - b.start || b.end - a.end);
  const parts: SecretPart[] = [];
  for (const part of found) {
    const last = parts.at(-1);
    if (last && part.start < last.end) last.end = Math.max(last.end, part.end);
    else parts.push(part);
  }
  return parts;
}

/** Whether the value of a variable or header is a secret. With `isInDoubt`, it is one unless it is plainly harmless. */
export function isSecretEntry(name: string, value: string, isInDoubt: boolean): boolean {
  if (!isLiteral(value)) return false;
  if (isSecretName(name) || secretInText(value) || looksRandom(value)) return true;
  if (secretPartsIn(value, true).length > 0) return true;
  return isInDoubt && !PLAIN_HEADERS.test(name) && !PLAIN_VALUE.test(value);
}
