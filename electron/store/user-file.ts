import { stat } from 'node:fs/promises';
import {
  findNodeAtLocation,
  getNodeValue,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from 'jsonc-parser';
import type * as z from 'zod';
import { LidhopError } from '../../shared/model/errors';
import { isNewerThan } from '../../shared/rules/versions';
import { MEGABYTE } from '../../shared/text/quantities';
import { unlessMissing } from '../system/files';
import { readJsonText } from '../system/json-text';

function fault(path: string, text: string, offset: number, problem: string): LidhopError {
  const before = text.slice(0, offset).split(/\r\n?|\n/);
  return new LidhopError('bad_settings', `${path}:${before.length}:${(before.at(-1)?.length ?? 0) + 1}: ${problem}`);
}

/** Finds a key that an object has twice. JSON would let the later one win silently, which could undo a lower budget. */
function repeatedKey(node: Node): Node | undefined {
  const keys = node.type === 'object' ? (node.children ?? []).flatMap((property) => property.children?.[0] ?? []) : [];
  const names = new Set<unknown>();
  for (const key of keys) {
    if (names.has(key.value)) return key;
    names.add(key.value);
  }
  return node.children?.map(repeatedKey).find(Boolean);
}

/** Reads JSON as people write it, with comments and trailing commas. A missing or empty file has no settings. */
export async function readUserFile<T>(path: string, schema: z.ZodType<T>, version: number): Promise<T> {
  const info = await unlessMissing(stat(path));
  if (info && !info.isFile()) throw new LidhopError('bad_settings', `${path} is not a file.`);
  if (info && info.size > MEGABYTE) throw new LidhopError('bad_settings', `${path} is over the limit of 1 MB.`);
  const text = await readJsonText(path);
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [syntax] = errors;
  if (syntax)
    throw fault(
      path,
      text,
      syntax.offset,
      `${printParseErrorCode(syntax.error)
        .replace(/\B[A-Z]/g, ' $&')
        .toLowerCase()}.`,
    );

  const repeated = tree && repeatedKey(tree);
  if (repeated) throw fault(path, text, repeated.offset, `"${String(repeated.value)}" is given twice.`);

  const value: unknown = tree ? JSON.parse(JSON.stringify(getNodeValue(tree))) : {};
  if (isNewerThan(version, value)) {
    throw new LidhopError('newer_format', `${path} is for a newer Lidhop.`);
  }
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const issue = parsed.error.issues[0] as z.core.$ZodIssue;
  const isUnknown = issue.code === 'unrecognized_keys';
  const place = [...issue.path, ...(isUnknown ? issue.keys.slice(0, 1) : [])] as (string | number)[];
  const node = tree && findNodeAtLocation(tree, place);
  const problem = isUnknown ? `there is no setting "${place.join('.')}".` : `"${place.join('.')}": ${issue.message}`;
  throw fault(path, text, (isUnknown ? node?.parent : node)?.offset ?? 0, problem);
}
