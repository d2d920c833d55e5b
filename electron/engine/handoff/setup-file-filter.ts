import { stat } from 'node:fs/promises';
import type { SideFile } from '../../../shared/model/side-file';
import { mapLimited } from '../../system/async';
import { unlessMissing } from '../../system/files';
import { secretIn } from './secret-scan';

/** With nobody there to see a preview, a file of the agents' set-up that has come to look like a secret stays behind. */
export class SetupFileFilter {
  /** The paths that `allowed` last left out. */
  withheld: string[] = [];
  private readonly verdicts = new Map<string, { signature: string; isSecret: boolean }>();

  /** `seen` are those that looked like secrets in the preview that the user agreed to. */
  constructor(private readonly seen: readonly string[]) {}

  async allowed(files: readonly SideFile[]): Promise<SideFile[]> {
    const areSecret = await mapLimited(files, (file) => this.isNewSecret(file));
    this.withheld = [...new Set(files.flatMap(({ path }, position) => (areSecret[position] ? path : [])))];
    return files.filter((_, position) => !areSecret[position]);
  }

  private async isNewSecret({ name, path }: SideFile): Promise<boolean> {
    const info = this.seen.includes(path) ? undefined : await unlessMissing(stat(path));
    if (!info) return false;
    const signature = `${info.ino} ${info.size} ${info.ctimeMs}`;
    const earlier = this.verdicts.get(path);
    if (earlier?.signature === signature) return earlier.isSecret;
    const isSecret = (await secretIn(name, path, true)) !== undefined;
    this.verdicts.set(path, { signature, isSecret });
    return isSecret;
  }
}
