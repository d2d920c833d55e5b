import type { Tree, TreeEntry } from '../../shared/model/tree';
import type { Checkpoint } from './checkpoint';
import { gitRecords } from './git/command';
import { encodePath } from './git/path-bytes';
import { type Store, writeObject } from './store';

const FOLDER_MODE = '40000';

interface Folder {
  children: Map<string, TreeEntry | Folder>;
  /** Undefined once something under it has changed. */
  oid?: string;
}

const isFolder = (node: TreeEntry | Folder | undefined): node is Folder => node !== undefined && 'children' in node;

/** A checkpoint's git tree in memory. A change rewrites only the folders above it, and starts no process. */
export class TreeEditor {
  private readonly top: Folder = { children: new Map() };

  private constructor(private readonly store: Store) {}

  /** The files under `editable` can be changed. The checkpoint's other parts are kept as they are. */
  static async open(store: Store, { id }: Checkpoint, editable: Record<string, Tree>): Promise<TreeEditor> {
    const editor = new TreeEditor(store);
    for (const [part, tree] of Object.entries(editable))
      for (const [path, entry] of tree) editor.set(`${part}/${path}`, entry);
    for (const record of await gitRecords(store, ['ls-tree', '-r', '-d', '-z', id])) {
      const tab = record.indexOf('\t');
      const path = record.slice(tab + 1);
      const oid = record.slice(0, tab).split(' ')[2] ?? '';
      const node = editor.find(path);
      if (isFolder(node)) node.oid = oid;
      else if (!path.includes('/')) editor.top.children.set(path, { mode: FOLDER_MODE, oid });
    }
    return editor;
  }

  private find(path: string): TreeEntry | Folder | undefined {
    return path
      .split('/')
      .reduce<TreeEntry | Folder | undefined>(
        (node, name) => (isFolder(node) ? node.children.get(name) : undefined),
        this.top,
      );
  }

  hasFolder(path: string): boolean {
    return isFolder(this.find(path));
  }

  /** An undefined `entry` removes the file, and any folder that this leaves empty. */
  set(path: string, entry: TreeEntry | undefined, folder = this.top): void {
    const slash = path.indexOf('/');
    const name = slash < 0 ? path : path.slice(0, slash);
    let node: TreeEntry | Folder | undefined = entry;
    if (slash >= 0) {
      const old = folder.children.get(name);
      const inner: Folder = isFolder(old) ? old : { children: new Map() };
      this.set(path.slice(slash + 1), entry, inner);
      node = inner.children.size > 0 ? inner : undefined;
    }
    if (node) folder.children.set(name, node);
    else folder.children.delete(name);
    folder.oid = undefined;
  }

  async write(folder = this.top): Promise<string> {
    if (folder.oid) return folder.oid;
    const rows = await Promise.all(
      Array.from(folder.children, async ([name, node]) => {
        const { mode, oid } = isFolder(node) ? { mode: FOLDER_MODE, oid: await this.write(node) } : node;
        // git sorts a folder as if its name ended in a slash.
        return {
          key: encodePath(mode === FOLDER_MODE ? `${name}/` : name),
          bytes: [encodePath(`${mode} ${name}\0`), Buffer.from(oid, 'hex')],
        };
      }),
    );
    const sorted = rows.sort((a, b) => Buffer.compare(a.key, b.key));
    folder.oid = await writeObject(this.store, 'tree', Buffer.concat(sorted.flatMap(({ bytes }) => bytes)));
    return folder.oid;
  }
}
