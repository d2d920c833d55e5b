import { createReadStream } from 'node:fs';
import { SECRET_SPAN, secretByName, secretInText } from '../../../shared/secrets';

/** The kind of secret that a file seems to hold, from its name or its first `mostBytes`. */
export async function secretIn(name: string, path: string | Buffer, mostBytes = Infinity): Promise<string | undefined> {
  let overlap = '';
  try {
    for await (const chunk of createReadStream(path, { encoding: 'latin1', end: mostBytes })) {
      const kind = secretInText(overlap + String(chunk));
      if (kind) return kind;
      overlap = String(chunk).slice(-SECRET_SPAN);
    }
  } catch {
    // The agent is still at work, and may have removed it.
  }
  return secretByName(name);
}
