/** Whether stored data says that it has a later format than `known`. Such data is refused, never guessed at. */
export function isNewerThan(known: number, value: unknown): boolean {
  const version = (value as { version?: unknown } | null | undefined)?.version;
  return typeof version === 'number' && version > known;
}
