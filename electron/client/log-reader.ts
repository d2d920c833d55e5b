import { type LogEntry, logEntrySchema } from '../../shared/model/warden-state';
import { rowsIn } from '../system/json-rows';
import type { Bytes } from '../system/run';
import type { WardenLink } from './link';

type ContinueReading = (how: { follow: boolean; forever?: boolean }, signal?: AbortSignal) => Promise<unknown>;

/** Each call of the function that it returns goes on where the last one ended, so a lost link leaves no gap or repeat. */
export function logReader({ call, id }: WardenLink, onEntry: (entry: LogEntry) => unknown, start = 0): ContinueReading {
  let after = start;
  const output = async (bytes: Bytes): Promise<void> => {
    for await (const row of rowsIn(bytes)) {
      const entry = logEntrySchema.parse(row);
      after = entry.seq;
      await onEntry(entry);
    }
  };
  return (how, signal) => call('logs', { id, after, ...how }, { output, signal });
}
