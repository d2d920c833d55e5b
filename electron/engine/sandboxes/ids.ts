import { allRecords } from '../../store/records';
import type { Engine } from '../engine';

/** The sandboxes that this computer has a record of. No host is asked. */
export async function listSandboxIds({ home }: Engine): Promise<string[]> {
  return (await allRecords(home)).map(({ id }) => id);
}
