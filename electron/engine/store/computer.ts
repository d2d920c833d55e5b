import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import type { Spec } from '../../../shared/spec';
import { withLock } from '../../system/lock';
import { readStored, writeStored } from './stored-file';

const schema = z.object({ id: z.string() });

/** Tells this computer's sandboxes from those of others that use the same host. */
export async function thisComputer(home: string): Promise<Spec['computer']> {
  const file = join(home, 'computer.json');
  const create = async (): Promise<{ id: string }> => {
    const computer = (await readStored(file, schema)) ?? { id: randomUUID() };
    await writeStored(file, computer);
    return computer;
  };
  const { id } = (await readStored(file, schema)) ?? (await withLock(file, 'Lidhop is setting itself up.', create));
  return { id, name: hostname() };
}
