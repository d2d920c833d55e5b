export const CHANNELS = { request: 'lidhop:request', state: 'lidhop:state' } as const;
