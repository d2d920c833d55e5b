import { createHash } from 'node:crypto';
import type { Tree } from '../../../shared/model/tree';
import { isSetupInput } from '../../../shared/rules/repo-setup';

/** A hash that changes when running the set-up command again would give another result. */
export function setupKeyOf(script: string, work: Tree | undefined): string {
  const inputs = [...(work?.keys() ?? [])].filter(isSetupInput).sort();
  const oids = inputs.map((path) => [path, work?.get(path)?.oid]);
  return createHash('sha256')
    .update(JSON.stringify([script, oids]))
    .digest('hex');
}
