import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { agentSchema } from '../../shared/model/agent-schemas';
import type { ProviderName } from '../../shared/model/cloud-providers';
import { meterSchema } from '../../shared/model/cost';
import { sandboxIdSchema, sizeSchema, specSchema } from '../../shared/model/spec';
import { wardenStateSchema } from '../../shared/model/warden-state';
import { listFolder, makePrivateFolder } from '../system/files';
import { withLock } from '../system/lock';
import { processInfo } from '../system/processes';
import { StoredFormat } from './stored-file';

const allowedHostsSchema = z.array(z.object({ host: z.string(), port: z.number().nullable() })).nullable();

/** What this computer knows of a cloud VM, which can't be asked anything while it is stopped. */
const vmRecordSchema = z.object({
  id: sandboxIdSchema,
  maker: z.string(),
  agent: agentSchema,
  size: sizeSchema,
  host: z.string(),
  /** The provider's own id. Null until the provider has answered the request to create the VM. */
  handle: z.string().nullable(),
  /** When this record was made. */
  notedAt: z.number(),
  /**
   * The terms that this computer set, which count in place of any that the VM reports. Null if another computer made
   * the VM.
   */
  spec: specSchema.nullable(),
  /** The time that the user has added to the spec's deadline. */
  extendedMs: z.number(),
  /** What the warden last reported. */
  state: wardenStateSchema.nullable(),
  /** The VM has been sent "go", or armed, and so may hold a session. */
  mayHoldWork: z.boolean(),
  /** When this computer stopped the VM, and so knows that `state` is final. Null again from the VM's next start. */
  restedAt: z.number().nullable(),
  /** The time that the VM was billed for. `since` is null while it is stopped. */
  meter: meterSchema,
  expiresAt: z.number().nullable(),
  /** How far off the VM's expiry was when it stopped. */
  unusedMs: z.number(),
  /** What the VM's firewall allows: one list of hosts, or several while the network is being changed. */
  reaches: z.array(allowedHostsSchema),
  /** A digest of the API key that the provider holds for the VM. */
  heldKey: z.string().nullable(),
  /** The other agents that the VM has been equipped for, each with its `heldKey`. */
  otherAgents: z.partialRecord(agentSchema, z.object({ heldKey: z.string().nullable() })).optional(),
  /** The VM is to be removed, and that has yet to succeed. */
  isDiscarded: z.boolean(),
});
const format = new StoredFormat(vmRecordSchema);
export type VmRecord = z.infer<typeof vmRecordSchema>;

const vmsFolder = (home: string, provider: ProviderName): string => join(home, 'vms', provider);

/** One VM's files on this computer, which the app, the guard and commands share. */
export class VmFiles {
  private readonly folder: string;
  readonly log: string;

  constructor(home: string, provider: ProviderName, id: string) {
    this.folder = join(vmsFolder(home, provider), id);
    this.log = join(this.folder, 'log.v1.jsonl');
  }

  read(): Promise<VmRecord | undefined> {
    return format.read(join(this.folder, 'note.json'));
  }

  /** Nothing is written if `change` returns the same object that it was given. */
  change<T extends VmRecord | undefined>(change: (record: VmRecord | undefined) => T): Promise<T> {
    return withLock(`${this.folder}.note`, 'A VM’s record is being written.', async () => {
      const old = await this.read();
      const record = change(old);
      if (record && record !== old) await format.write(join(this.folder, 'note.json'), record);
      return record;
    });
  }

  async patch(patch: Partial<VmRecord>): Promise<void> {
    await this.change((record) => record && { ...record, ...patch });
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

  async releaseHold(): Promise<void> {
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
  const ids = (await listFolder(vmsFolder(home, provider))).filter((id) => sandboxIdSchema.safeParse(id).success);
  const records = await Promise.all(ids.map((id) => new VmFiles(home, provider, id).read()));
  return records.filter((record) => record !== undefined);
}
