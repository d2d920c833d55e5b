declare module 'read-cmd-shim' {
  /** The program that one of npm's scripts starts, relative to the script's folder. */
  export function sync(path: string): string;
}
