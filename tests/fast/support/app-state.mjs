// The app's state with one sandbox, as the window and the tray get it.
import { newWardenState } from '../../../shared/model/warden-state';
import { INITIAL_STATE } from '../../../shared/protocol/app-api';
import { viewOf } from '../../../shared/view/views';

export const NOW = Date.parse('2027-01-04T12:00:00');
export const SPEC = {
  id: 'calm-otter',
  repo: '/shop',
  agent: 'claude',
  sessionId: 'first',
  computer: { id: 'us' },
  usdPerHour: 0,
  budgetUsd: 10,
  automatic: false,
  network: {},
};
export const wardenState = (changes) => ({
  ...newWardenState(SPEC, NOW, { epoch: 1, owner: 'sandbox' }),
  state: 'running',
  agentState: 'working',
  deadline: NOW + 3_600_000,
  ...changes,
});
export const stateWith = (changes, more) => ({
  ...INITIAL_STATE,
  isLoaded: true,
  sandboxes: changes
    ? [
        viewOf(wardenState(changes), {
          host: 'box',
          hostKind: 'ssh',
          repo: null,
          work: 'away',
          unreachableBecause: null,
          computerId: 'us',
          seenAt: NOW,
        }),
      ]
    : [],
  ...more,
});
