/** A file outside the repo that travels with it. */
export interface SideFile {
  /** The same at both ends, wherever each keeps it. */
  name: string;
  path: string;
}
