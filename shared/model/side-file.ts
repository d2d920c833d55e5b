/** A file outside the repo that travels with it. */
export interface SideFile {
  /** The file's name in a checkpoint, which is the same at both ends, though its path may not be. */
  name: string;
  path: string;
}
