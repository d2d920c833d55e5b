import { parentsOf } from '../../shared/model/repo-path';
import type { TreeEntry } from '../../shared/model/tree';
import { collect } from '../system/byte-reader';
import { git, gitRecords } from './git/command';
import { encodePath } from './git/path-bytes';
import { objectId, readBlobs, type Store, writeObject } from './store';

const FOLDER_MODE = '40000';

/** A folder's entries as git stores them, each under what git sorts it by: its name's bytes, with a slash for a folder. */
type Rows = Map<string, Buffer>;

const keyOf = (name: Buffer, mode: string): string => name.toString('latin1') + (mode === FOLDER_MODE ? '/' : '');

/** An entry is `MODE NAME`, a NUL and the id's bytes. */
function parseTree(bytes: Buffer, idLength: number): Rows {
  const rows: Rows = new Map();
  for (let start = 0; start < bytes.length;) {
    const space = bytes.indexOf(' ', start);
    const nameEnd = bytes.indexOf(0, space);
    const end = nameEnd + 1 + idLength;
    rows.set(
      keyOf(bytes.subarray(space + 1, nameEnd), bytes.toString('latin1', start, space)),
      bytes.subarray(start, end),
    );
    start = end;
  }
  return rows;
}

/** Changes a checkpoint's git tree by rewriting only the folders above each change. */
export class TreeEditor {
  private readonly changes = new Map<string, TreeEntry | undefined>();

  private constructor(
    private readonly store: Store,
    /** The id of every folder. The top one's path is empty. */
    private readonly folders: Map<string, string>,
  ) {}

  static async open(store: Store, checkpoint: string): Promise<TreeEditor> {
    const [top, records] = await Promise.all([
      git(store, ['rev-parse', `${checkpoint}^{tree}`]),
      gitRecords(store, ['ls-tree', '-r', '-d', '-z', checkpoint]),
    ]);
    const folders = new Map([['', top]]);
    for (const record of records) {
      const tab = record.indexOf('\t');
      const [, type, oid = ''] = record.slice(0, tab).split(' ');
      if (type === 'tree') folders.set(record.slice(tab + 1), oid);
    }
    return new TreeEditor(store, folders);
  }

  /** As it was last written. */
  hasFolder(path: string): boolean {
    return this.folders.has(path);
  }

  /** An undefined `entry` removes the file, and any folder that this leaves empty. */
  set(path: string, entry: TreeEntry | undefined): void {
    this.changes.set(path, entry);
  }

  private async readFolders(paths: readonly string[]): Promise<Map<string, Rows>> {
    const contents = new Map(paths.map((path) => [path, new Map() as Rows]));
    const present = paths.filter((path) => this.folders.has(path));
    const oids = present.map((path) => this.folders.get(path) ?? '');
    let position = 0;
    for await (const tree of readBlobs(this.store, oids, 'tree')) {
      contents.set(present[position] ?? '', parseTree(await collect(tree), (oids[0]?.length ?? 0) / 2));
      position++;
    }
    return contents;
  }

  /** Returns the top folder's id. */
  async write(): Promise<string> {
    // The inner folders come before those that hold them.
    const changed = [...new Set(['', ...[...this.changes.keys()].flatMap(parentsOf)])].sort().reverse();
    const contents = await this.readFolders(changed);
    const put = (path: string, mode: string, oid: string | undefined): void => {
      const slash = path.lastIndexOf('/');
      const rows = contents.get(path.slice(0, Math.max(0, slash)));
      const name = encodePath(path.slice(slash + 1));
      if (oid)
        rows?.set(
          keyOf(name, mode),
          Buffer.concat([Buffer.from(`${mode} `), name, Buffer.of(0), Buffer.from(oid, 'hex')]),
        );
      else rows?.delete(keyOf(name, mode));
    };
    for (const [path, entry] of this.changes) put(path, entry?.mode ?? '', entry?.oid);
    this.changes.clear();
    const writing: Promise<unknown>[] = [];
    for (const path of changed) {
      const rows = [...(contents.get(path) ?? [])].sort(([a], [b]) => (a < b ? -1 : 1));
      const bytes = Buffer.concat(rows.map(([, row]) => row));
      const oid = rows.length > 0 ? objectId(this.store.format, 'tree', bytes) : undefined;
      if (oid) writing.push(writeObject(this.store, 'tree', bytes));
      if (oid) this.folders.set(path, oid);
      else this.folders.delete(path);
      if (path !== '') put(path, FOLDER_MODE, oid);
    }
    await Promise.all(writing);
    return this.folders.get('') ?? '';
  }
}
