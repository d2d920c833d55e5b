import { test } from 'vitest';
import { surviveFault, sweep } from '../helpers/faults.mjs';

test.each(sweep('side is killed', 'link'))('%s at "%s" on the way out and "%s" on the way home (%s)', surviveFault);
