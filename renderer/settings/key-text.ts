import type { KeyView } from '../../shared/view/views';

export const KEY_TONES = { working: 'good', unchecked: 'unknown', refused: 'bad' } as const;

export const describeStorage = ({ storage }: Pick<KeyView, 'storage'>): string =>
  storage === 'file' ? 'No keychain was found, so it is in a file that only you can read.' : 'In your keychain.';
