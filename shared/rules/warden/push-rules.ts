import { NOTHING_PUSHED } from '../../model/push';
import { clip, plainLine } from '../../text/plain-text';
import { announce, type Draft } from './draft';

const MOST_RECORDED = 20;

/** `entry` takes the place of an earlier one about the same branch. */
const withLatest = <T extends { branch: string }>(list: readonly T[], entry: T): T[] =>
  [...list.filter(({ branch }) => branch !== entry.branch), entry].slice(-MOST_RECORDED);

export const PUSH_RULES = {
  branchPushed(draft: Draft, { branch, commit }: { branch: string; commit: string }): void {
    const { pushes = NOTHING_PUSHED } = draft.state;
    draft.state.pushes = { ...pushes, pushed: withLatest(pushes.pushed, { branch, commit, at: draft.now }) };
    announce(draft, `Pushed ${plainLine(branch)} at ${commit.slice(0, 8)}.`);
  },

  pullRequestOpened(draft: Draft, { branch, url }: { branch: string; url: string }): void {
    const { pushes = NOTHING_PUSHED } = draft.state;
    if (pushes.pullRequests.some((known) => known.url === url)) return;
    draft.state.pushes = { ...pushes, pullRequests: withLatest(pushes.pullRequests, { branch, url, at: draft.now }) };
    announce(draft, plainLine(`Pull request for ${branch}: ${url}`));
  },

  /** Refusals stay out of the timeline, which a sandbox could otherwise fill with them. */
  pushRefused({ state, now, log }: Draft, event: { what: string; reason: string }): void {
    const { pushes = NOTHING_PUSHED } = state;
    const refusal = { what: clip(plainLine(event.what), 300), reason: clip(plainLine(event.reason), 600), at: now };
    state.pushes = { ...pushes, refused: [...pushes.refused, refusal].slice(-MOST_RECORDED) };
    log.push({ kind: 'notice', text: `Refused ${refusal.what}: ${refusal.reason}` });
  },
};
