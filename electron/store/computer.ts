import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import type { Spec } from '../../shared/model/spec';
import { withLock } from '../system/lock';
import { StoredFormat } from './stored-file';

const schema = z.object({ id: z.string() });
const format = new StoredFormat(schema);

/** Tells this computer's sandboxes from those of others that use the same host. */
export async function thisComputer(home: string): Promise<Spec['computer']> {
  const file = join(home, 'computer.json');
  const create = async (): Promise<{ id: string }> => {
    const computer = (await format.read(file)) ?? { id: randomUUID() };
    await format.write(file, computer);
    return computer;
  };
  const { id } = (await format.read(file)) ?? (await withLock(file, 'Lidhop is setting itself up.', create));
  return { id, name: hostname() };
}
