// Takes the secrets out of an agent's settings on the laptop, and puts those that the user named back in the sandbox.
import { createHash } from 'node:crypto';
import type { SetupGap, SetupItem } from '../../shared/model/agent-setup';
import { asRow } from '../system/json-rows';
import { isSecretByName, isSecretEntry, looksRandom, type SecretPart, secretPartsIn } from './secret-values';

/** A variable that begins so takes a secret to the sandbox. It is in no program's environment there. */
export const SECRET_PREFIX = 'LIDHOP_SECRET_';
const PLACEHOLDER = new RegExp(String.raw`\{\{(${SECRET_PREFIX}\w+)\}\}`, 'g');
const REMOVED = '[removed]';

/** The keys of the tables that hold variables and headers, and of the values that are commands, in either agent's settings. */
const VARIABLE_TABLES = ['env', 'set'];
const HEADER_TABLES = ['headers', 'http_headers'];
const COMMAND_KEY = /^(?:args|url|notify)$|command|helper$/i;

export interface MissingSecret {
  /** What the user passes to --env in order to send it. */
  name: string;
  /** It was the value of a variable, so the rest can do without it. Otherwise it was in a header, URL, command or setting. */
  isVariable: boolean;
}

export interface Hidden<T> {
  /** A named secret is now a placeholder. Any other has lost its entry in a table, or reads "[removed]" in a longer text. */
  value: T;
  missing: MissingSecret[];
}

function replaceParts(text: string, parts: readonly SecretPart[], replace: (part: SecretPart) => string): string {
  const pieces = parts.map((part, index) => text.slice(parts[index - 1]?.end ?? 0, part.start) + replace(part));
  return pieces.join('') + text.slice(parts.at(-1)?.end ?? 0);
}

/** A command as the preview may show it. */
export const maskSecrets = (command: string): string =>
  replaceParts(command, secretPartsIn(command, true), () => REMOVED);

const variableName = (...words: string[]): string =>
  words
    .join('_')
    .replace(/([a-z\d])([A-Z])/g, '$1_$2')
    .toUpperCase()
    .replace(/[^A-Z\d]+/g, '_')
    .replace(/^_|_$/g, '')
    .replace(/^\d/, '_$&');

/** Collects the secrets of one session's set-up. */
export class SetupSecrets {
  /** For the fields of the same names in `AgentSetup`. */
  readonly secrets: Record<string, string> = {};
  readonly providedVariables: string[] = [];

  /** `scope` tells this set-up from the others that may share a sandbox: the agent's name and the session's folder, say. */
  constructor(
    private readonly scope: string,
    private readonly namedVariables: readonly string[],
  ) {}

  /**
   * `value` is any part of the settings, with its keys: `{ env: {…} }`, not the bare table. A secret in a variable is named
   * by that variable, and any other by its owner and its place: GITHUB_AUTHORIZATION, DB_PASSWORD, HOOK_TOKEN.
   */
  hide<T>(value: T, owner: SetupItem): Hidden<T> {
    const missing: MissingSecret[] = [];
    const isServer = owner.kind === 'mcp-server';
    const nameFor = (label: string): string => variableName(isServer ? owner.name : owner.kind, label);
    const take = (secret: string, name: string, isVariable: boolean): string | undefined => {
      if (this.namedVariables.includes(name)) return this.keep(secret, name, owner);
      if (!missing.some((each) => each.name === name)) missing.push({ name, isVariable });
      return undefined;
    };

    const inText = (text: string, key: string): string =>
      replaceParts(text, secretPartsIn(text, COMMAND_KEY.test(key)), ({ start, end, label, isVariable }) => {
        return take(text.slice(start, end), isVariable ? label : nameFor(label), false) ?? REMOVED;
      });
    const inList = (item: unknown, before: unknown, key: string): unknown => {
      if (typeof item !== 'string') return walk(item, key);
      const flag = typeof before === 'string' && /^--?[\w-]+$/.test(before) && !item.startsWith('-') ? before : '';
      const isSecret =
        isSecretByName(flag === '--key' ? 'api-key' : flag, item) || (key === 'args' && looksRandom(item));
      return isSecret ? (take(item, nameFor(flag || 'argument'), false) ?? REMOVED) : inText(item, key);
    };
    const inTable = (name: string, inner: unknown, table: string): unknown => {
      if (typeof inner !== 'string') return walk(inner, name);
      const isVariable = VARIABLE_TABLES.includes(table);
      const isHeader = HEADER_TABLES.includes(table);
      if (!isVariable && !isHeader)
        return isSecretByName(name, inner) && table !== 'env_http_headers'
          ? take(inner, nameFor(name), false)
          : inText(inner, name);
      if (!isSecretEntry(name, inner, isServer || isHeader)) return inner;
      return take(inner, isVariable ? name : nameFor(name), isVariable);
    };
    const walk = (inner: unknown, key: string): unknown => {
      if (Array.isArray(inner)) return inner.map((item, index) => inList(item, inner[index - 1], key));
      const table = asRow(inner);
      if (!table || inner instanceof Date) return typeof inner === 'string' ? inText(inner, 'command') : inner;
      const entries = Object.entries(table).map(([name, each]) => [name, inTable(name, each, key)]);
      return Object.fromEntries(entries.filter(([, each]) => each !== undefined));
    };
    return { value: walk(value, '') as T, missing };
  }

  /** The variable's name is made from the secret's place and never from its value, since the spec shows it. */
  private keep(secret: string, name: string, owner: SetupItem): string {
    if (!this.providedVariables.includes(name)) this.providedVariables.push(name);
    for (let attempt = 0; ; attempt++) {
      const place = JSON.stringify([this.scope, owner.kind, owner.name, name, attempt]);
      const variable = SECRET_PREFIX + createHash('sha256').update(place).digest('hex').slice(0, 16).toUpperCase();
      if ((this.secrets[variable] ??= secret) === secret) return `{{${variable}}}`;
    }
  }
}

/** The sentence that tells the user how to send these secrets. */
export const howToSend = (names: readonly string[]): string =>
  `To send ${names.length > 1 ? 'them' : 'it'}, add ${names.map((name) => `--env ${name}`).join(' ')}.`;

/** The gap for something that can't work without these secrets. */
export function secretsGap(item: SetupItem, missing: readonly MissingSecret[], isRule = false): SetupGap {
  const what = missing.length > 1 ? 'secrets, which stay' : 'a secret, which stays';
  const fix = howToSend(missing.map(({ name }) => name));
  return { kind: item.kind, name: item.name, reason: `it holds ${what} here unless named`, fix, isRule };
}

export const holdsPlaceholder = (value: unknown): boolean => JSON.stringify(value).includes(`{{${SECRET_PREFIX}`);

/** In the sandbox. The result belongs in a private file or in one program's environment, and never on a command line. */
export function restoreSecrets<T>(value: T, secrets: Readonly<Record<string, string>>): T {
  const restore = (_key: string, inner: unknown): unknown =>
    typeof inner === 'string' ? inner.replace(PLACEHOLDER, (_all, name: string) => secrets[name] ?? REMOVED) : inner;
  return JSON.parse(JSON.stringify(value), restore) as T;
}
