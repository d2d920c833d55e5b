import { logIgnored } from '../../system/debug-log';
import { GitError, type GitPlace, tryGit } from './command';
import { asRecords, decodePath } from './path-bytes';

/**
 * Those of `paths` that git ignores. If git fails partway, `isComplete` is false and the set has what it found until
 * then.
 */
export async function checkIgnore(
  place: GitPlace,
  paths: readonly string[],
): Promise<{ ignored: Set<string>; isComplete: boolean }> {
  // check-ignore refuses to run with literal pathspecs. A leading ./ keeps a name from being read as pathspec magic.
  const withMagic = { ...place, env: { ...place.env, GIT_LITERAL_PATHSPECS: '0' } };
  const args = ['check-ignore', '-z', '--stdin'];
  const result = await tryGit(withMagic, args, { input: asRecords(paths.map((path) => `./${path}`)) });
  // The exit code 1 means that none is ignored.
  const isComplete = result.code <= 1;
  if (!isComplete) logIgnored('ask git which files it ignores')(new GitError(args, result));
  const records = result.stdout.toString('latin1').split('\0').filter(Boolean);
  const ignored = new Set(records.map((record) => decodePath(Buffer.from(record, 'latin1')).slice('./'.length)));
  return { ignored, isComplete };
}
