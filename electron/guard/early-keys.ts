import { hasCode, reportOf } from '../../shared/model/errors';
import type { Notice } from '../../shared/view/notice';
import { readAllSecrets } from '../store/all-secrets';
import type { Consent } from '../store/consents';
import { SerialQueue } from '../system/async';
import { logIgnored } from '../system/debug-log';

/**
 * The keychain asks before it gives the app a key that the command line saved, and a standby may open as the user walks
 * away. So the returned function reads the keys while the user is there: at the start, and when they have just changed
 * something.
 */
export function earlyKeyReader(
  home: string,
  onNotice: (notice: Notice) => void,
): (consents: readonly Consent[], userChanges: unknown) => void {
  const readings = new SerialQueue();
  let lastInputs = '';
  const announce = (error: unknown): void => {
    if (!hasCode(error, 'keychain_failed')) return logIgnored('read the keys ahead of a standby')(error);
    const { message, hint } = reportOf(error);
    onNotice({ title: 'Lidhop can’t read your keys', body: `${message} ${hint}`, sandbox: null, offers: null });
  };
  return (consents, userChanges) => {
    const inputs = JSON.stringify([consents.map(({ at }) => at), userChanges]);
    if (consents.length === 0 || inputs === lastInputs) return;
    lastInputs = inputs;
    void readings.run(() => readAllSecrets(home)).catch(announce);
  };
}
