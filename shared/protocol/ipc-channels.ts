export const CHANNELS = { call: 'lidhop:call', event: 'lidhop:event' } as const;
