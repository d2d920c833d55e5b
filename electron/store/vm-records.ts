import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { agentSchema } from '../../shared/model/agents';
import type { ProviderName } from '../../shared/model/cloud-providers';
import { meterSchema } from '../../shared/model/cost';
import { sandboxIdSchema, sizeSchema, specSchema } from '../../shared/model/spec';
import { wardenStateSchema } from '../../shared/model/warden-state';
import { listFolder, makePrivateFolder } from '../system/files';
import { withLock } from '../system/lock';
import { processInfo } from '../system/processes';
import { StoredFormat } from './stored-file';

const reachSchema = z.array(z.object({ host: z.string(), port: z.number().nullable() })).nullable();

/** What this computer knows of a cloud VM, which can't be asked anything while it is stopped. */
const noteSchema = z.object({
  id: sandboxIdSchema,
  maker: z.string(),
  agent: agentSchema,
  size: sizeSchema,
  host: z.string(),
  /** Null until the provider has answered its creation. */
  handle: z.string().nullable(),
  notedAt: z.number(),
  /** This computer's own terms, which a VM can't talk it out of. Null for one that it didn't make. */
  spec: specSchema.nullable(),
  extendedMs: z.number(),
  /** The warden's last word. */
  state: wardenStateSchema.nullable(),
  /** It has been sent "go", or armed, and so may hold a session. */
  mayHoldWork: z.boolean(),
  /** When this computer stopped it, with `state` as its last. Null from its next start. */
  restedAt: z.number().nullable(),
  /** The time that it was billed for. `since` is null while it is stopped. */
  meter: meterSchema,
  expiresAt: z.number().nullable(),
  /** How far off its expiry was when it stopped. */
  unusedMs: z.number(),
  /** One, or several while the network is being changed. */
  reaches: z.array(reachSchema),
  /** A digest of the API key that the provider holds for it. */
  heldKey: z.string().nullable(),
  /** It is to be removed, and that has yet to succeed. */
  isDiscarded: z.boolean(),
});
const format = new StoredFormat(noteSchema);
export type VmRecord = z.infer<typeof noteSchema>;

const notesFolder = (home: string, provider: ProviderName): string => join(home, 'vms', provider);

/** One VM's files on this computer, which the app, the guard and commands share. */
export class VmFiles {
  private readonly folder: string;
  readonly log: string;

  constructor(home: string, provider: ProviderName, id: string) {
    this.folder = join(notesFolder(home, provider), id);
    this.log = join(this.folder, 'log.v1.jsonl');
  }

  read(): Promise<VmRecord | undefined> {
    return format.read(join(this.folder, 'note.json'));
  }

  /** `change` returns the note that it was given to leave it as it is. */
  change<T extends VmRecord | undefined>(change: (note: VmRecord | undefined) => T): Promise<T> {
    return withLock(`${this.folder}.note`, 'A VM’s record is being written.', async () => {
      const old = await this.read();
      const note = change(old);
      if (note && note !== old) await format.write(join(this.folder, 'note.json'), note);
      return note;
    });
  }

  async patch(patch: Partial<VmRecord>): Promise<void> {
    await this.change((note) => note && { ...note, ...patch });
  }

  /** Starting, stopping and connecting happen one at a time, since connecting to a stopped VM starts it. */
  withVmLock<T>(work: () => Promise<T>, waitMs: number): Promise<T> {
    return withLock(this.folder, 'Its VM is being started or stopped.', work, waitMs);
  }

  private async ownHold(): Promise<string> {
    const started = (await processInfo(process.pid))?.started ?? '';
    return join(this.folder, 'holds', `${process.pid}-${encodeURIComponent(started)}`);
  }

  /** Keeps other processes from stopping or removing the VM, until this one lets go or dies. */
  async hold(): Promise<void> {
    await makePrivateFolder(join(this.folder, 'holds'));
    await writeFile(await this.ownHold(), '');
  }

  async letGo(): Promise<void> {
    await rm(await this.ownHold(), { force: true });
  }

  async isHeld(): Promise<boolean> {
    for (const name of await listFolder(join(this.folder, 'holds'))) {
      const holder = await processInfo(parseInt(name));
      if (holder && name === `${holder.pid}-${encodeURIComponent(holder.started)}`) return true;
    }
    return false;
  }

  forget(): Promise<void> {
    return rm(this.folder, { recursive: true, force: true });
  }
}

export async function allVmRecords(home: string, provider: ProviderName): Promise<VmRecord[]> {
  const ids = (await listFolder(notesFolder(home, provider))).filter((id) => sandboxIdSchema.safeParse(id).success);
  const notes = await Promise.all(ids.map((id) => new VmFiles(home, provider, id).read()));
  return notes.filter((note) => note !== undefined);
}
