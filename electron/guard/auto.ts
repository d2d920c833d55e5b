export { type AutoOffer, type AutoRequest, NIGHT_MS, offerAuto } from '../engine/auto/offer';
export { turnAutoOff, turnAutoOn } from '../engine/auto/on-off';
export { type AutoStatus, autoStatus } from '../engine/auto/status';
