import { historyTips } from '../../../shared/model/manifest';
import { listSome } from '../../../shared/text/quantities';
import { committedEnvFiles } from '../../checkpoint/committed-env';
import type { RepoReading } from '../../checkpoint/read-repo';
import { readEnvSearches, saveEnvSearches } from '../../store/env-searches';
import { logIgnored } from '../../system/debug-log';

/** The warning about `.env` files in the repos' history, if there are any. A history is searched only once. */
export async function searchForEnvFiles(home: string, root: string, repos: readonly RepoReading[]): Promise<string[]> {
  const earlier = (await readEnvSearches(home, root).catch(logIgnored('read what was found in a history'))) ?? [];
  const searches = await Promise.all(
    repos.map(async (repo) => {
      const { path } = repo.state;
      const last = earlier.find((search) => search.path === path);
      return { path, tips: historyTips([repo.state]), files: await committedEnvFiles(repo, last) };
    }),
  );
  if (JSON.stringify(searches) !== JSON.stringify(earlier))
    await saveEnvSearches(home, root, searches).catch(logIgnored('save what was found in a history'));
  const committed = searches.flatMap(({ files }) => files);
  return committed.length > 0 ? [`${listSome(committed)}: committed, and so in the history, which moves.`] : [];
}
