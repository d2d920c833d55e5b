import { join } from 'node:path';
import { root } from '../../../build/setup.mjs';

/** What build/test-machines.mjs has made. */
export const MACHINES = join(root, '.cache', 'machines');
export const SCREENSHOTS = join(root, '.cache', 'screenshots');

/** QEMU gives a guest the lab's loopback under this address. */
export const LAB_FROM_GUEST = '10.0.2.2';

export const FEED_PORT = 8731;
/** Built into the tests' deb. */
export const UPDATE_FEED = `http://127.0.0.1:${FEED_PORT}/`;
