import * as z from 'zod';
import { conflictsSchema } from '../../shared/model/sandbox-record';
import { wardenStateSchema } from '../../shared/model/warden-state';
import { sandboxFile } from './sandbox-folder';
import { StoredFormat } from './stored-file';

const totalsSchema = z.object({
  files: z.number(),
  addedLines: z.number(),
  removedLines: z.number(),
  commits: z.number(),
});

/** Whether the app shows what one handoff did while the user was away. */
const reportSchema = z.object({
  /** Of the handoff, as in its sandbox's state. */
  createdAt: z.number(),
  /** One that was dismissed while the agent still worked is shown again after the next wake. */
  status: z.enum(['shown', 'dismissed', 'dismissed early']),
  /** Saved once the work is home, since the sandbox may then become the next standby at once. */
  home: z
    .object({ state: wardenStateSchema, changes: totalsSchema.nullable(), conflicts: conflictsSchema.optional() })
    .optional(),
});
export type StoredReport = z.infer<typeof reportSchema>;

const format = new StoredFormat(reportSchema);
const fileOf = (home: string, id: string): string => sandboxFile(home, id, 'report.json');

export const readReport = (home: string, id: string): Promise<StoredReport | undefined> =>
  format.read(fileOf(home, id));

export const saveReport = (home: string, id: string, report: StoredReport): Promise<void> =>
  format.write(fileOf(home, id), report);
