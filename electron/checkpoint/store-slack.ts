import { MEGABYTE } from '../../shared/text/quantities';

/**
 * How much outdated content may pile up in a store before it is dropped. Tests replace this module to use small files.
 */
export const SLACK_BYTES = 8 * MEGABYTE;
