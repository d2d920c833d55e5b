import { createReadStream } from 'node:fs';
import { hasCode } from '../../../shared/model/errors';
import { MEGABYTE } from '../../../shared/text/quantities';
import { SECRET_SPAN, secretByName, secretInText } from '../../../shared/text/secrets';
import { logIgnored } from '../../system/debug-log';

/** Files that hold secrets are small, or have them near the top. A transcript can have them anywhere. */
const TOP_BYTES = MEGABYTE;

/** The kind of secret that a file seems to hold, from its name or its contents. */
export async function secretIn(name: string, path: string | Buffer, isTopOnly = false): Promise<string | undefined> {
  let overlap = '';
  try {
    for await (const chunk of createReadStream(path, { encoding: 'latin1', end: isTopOnly ? TOP_BYTES : Infinity })) {
      const kind = secretInText(overlap + String(chunk));
      if (kind) return kind;
      overlap = String(chunk).slice(-SECRET_SPAN);
    }
  } catch (error) {
    // The agent is still at work, and may have removed the file.
    if (!hasCode(error, 'ENOENT')) logIgnored('scan a file for secrets')(error);
  }
  return secretByName(name);
}
