import { PULL_REQUEST_COMMAND, repoUrlOf } from '../../../shared/model/push';
import { pushAccessOf, type Spec } from '../../../shared/model/spec';

/** What the agent is told that it may do at the repo's origin. */
export function pushNotes(spec: Spec): string[] {
  const access = pushAccessOf(spec);
  if (!access) return spec.branch === null ? [] : ['Pushing was not turned on. Your commits go home with the session.'];
  return [
    `Whatever the network allows, \`git fetch\` and \`git push\` work for origin (${repoUrlOf(access)}), with no login. You may push branches that match ${access.branches.join(', ')}. Other branches, tags, deletions, force and Git LFS files are refused, so add commits rather than rewriting pushed ones.`,
    `To open a pull request for the current branch once it is pushed, run \`${PULL_REQUEST_COMMAND} --title TEXT --body TEXT\`. It also takes --base BRANCH and --draft, and prints the link.`,
  ];
}
