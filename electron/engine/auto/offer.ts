import { isAbsolute } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { hostFacts, LOCAL_CAVEAT } from '../../../shared/model/host';
import { asAgreed, type Terms } from '../../../shared/model/terms';
import { HOUR } from '../../../shared/text/quantities';
import { autoNotes } from '../../../shared/view/auto-notes';
import { untriedFenceWarning } from '../../../shared/view/fence-text';
import { commonGitDir, findRepo } from '../../checkpoint/git/queries';
import { type Consent, readConsents, termsIn } from '../../store/consents';
import { readHosts } from '../../store/hosts';
import { readSettings } from '../../store/settings';
import { relativeInside } from '../../system/files';
import type { Engine } from '../engine';
import { addedTo } from '../handoff/agreement';
import { hostsToTry, unknownFallbackWarnings } from '../handoff/fallback';
import { type DryRun, type HandoffRequest, previewHandoff } from '../handoff/plan';
import { standingRequest } from '../handoff/rehearse';

/** The default deadline of an automatic handoff. It can be this long because the idle stop ends a finished sandbox. */
export const NIGHT_MS = 10 * HOUR;

export interface AutoRequest extends HandoffRequest, Partial<Pick<Consent, 'takeover' | 'autoReturn'>> {
  /** Every setting that the request leaves out stays as agreed. A form sets this, since it sends only what changed. */
  keepsAll?: boolean;
}

export interface AutoOffer extends Pick<DryRun, 'preview' | 'obstacles'> {
  /** What the user is agreeing to, beyond a handoff's preview. */
  notes: ReturnType<typeof autoNotes>;
  consent: Consent;
  /** Automatic handoff is on already, so accepting the offer would change its terms. */
  isOn: boolean;
}

/**
 * On the command line, leaving out a flag such as `--include` or `--env` withdraws what it once allowed to move.
 * Only the limits, and who pays, stay as they were agreed.
 */
function withAgreedLimits(agreed: Terms, given: Partial<Terms>, defaults: Terms): Terms {
  const { size, deadline, idle, patience, budget, network, auth } = asAgreed(agreed);
  const allow = given.allow || given.network ? defaults.allow : agreed.allow;
  return { ...defaults, size, deadline, idle, patience, budget, network, allow, auth };
}

/** Where automatic handoff is on already, fills in what a request leaves out from the earlier consent. */
async function withEarlierConsent(
  { home }: Engine,
  root: string,
  given: AutoRequest,
  earlier: Consent,
  defaults: Terms,
): Promise<AutoRequest> {
  if (!given.keepsAll) return { ...given, defaults: withAgreedLimits(earlier.terms, given.terms, defaults) };
  const hosts = await readHosts(home);
  // Naming a host turns the fallback off, so the default host stays unnamed.
  const needsNaming = earlier.host !== hosts.default && hosts.hosts.some(({ name }) => name === earlier.host);
  return {
    ...given,
    host: given.host ?? (needsNaming ? earlier.host : undefined),
    prompt: given.prompt ?? earlier.prompt ?? undefined,
    takeover: given.takeover ?? earlier.takeover,
    autoReturn: given.autoReturn ?? earlier.autoReturn,
    defaults: await termsIn(root, earlier),
  };
}

/** Describes what turning automatic handoff on would mean, and changes nothing. */
export async function offerAuto(engine: Engine, given: AutoRequest): Promise<AutoOffer> {
  const { root } = await findRepo(given.cwd);
  const [commonDir, settings] = await Promise.all([commonGitDir(root), readSettings(engine.home)]);
  const earlier = (await readConsents(engine.home)).find((consent) => consent.commonDir === commonDir);
  const filled = earlier ? await withEarlierConsent(engine, root, given, earlier, settings.terms) : given;
  const request = { ...filled, takeover: filled.takeover ?? 'silence', autoReturn: filled.autoReturn ?? false };
  const [host, ...fallbackHosts] = await hostsToTry(engine.home, request);
  const fallback = fallbackHosts.filter((other) => hostFacts(other).outlivesSleep).map(({ name }) => name);
  if (!hostFacts(host).outlivesSleep)
    throw new LidhopError('no_host', LOCAL_CAVEAT, 'Add a server with `lidhop host add`, and name it with --host.');
  const flags = { ...request.terms, deadline: request.terms.deadline ?? earlier?.terms.deadline ?? NIGHT_MS };
  const { preview, obstacles, terms, suspects, shown } = await previewHandoff(engine, {
    ...(await standingRequest(engine, request)),
    // Every session is protected, whichever the user chose to see first.
    only: undefined,
    isForAnySession: true,
    fallback,
    terms: flags,
  });
  const notes = autoNotes(preview, { ...request, dailyBudget: settings.dailyBudget });
  const consent: Consent = {
    commonDir,
    repo: earlier?.repo ?? root,
    host: host.name,
    fallback,
    terms: {
      ...terms,
      include: terms.include.map((path) => (isAbsolute(path) ? (relativeInside(root, path) ?? path) : path)),
    },
    prompt: request.prompt || null,
    takeover: request.takeover,
    autoReturn: request.autoReturn,
    seenSecrets: suspects,
    agreement: addedTo(earlier?.agreement, shown),
    at: engine.clock.now(),
  };
  const aboutHooks = untriedFenceWarning(process.platform);
  const warnings = [
    ...(aboutHooks ? [aboutHooks] : []),
    ...(await unknownFallbackWarnings(engine.home, request)),
    ...preview.warnings,
  ];
  return { preview: { ...preview, warnings, isLive: false }, obstacles, notes, consent, isOn: earlier !== undefined };
}
