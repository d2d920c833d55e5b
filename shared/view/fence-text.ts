/** What a denied step tells the agent and its user. It has no character that JSON or a shell's double quotes would change. */
export function denialMessage(state: 'moved' | 'held', sandbox: string): string {
  const what =
    state === 'moved'
      ? `has moved to the sandbox ${sandbox}`
      : `may have moved to the sandbox ${sandbox}, which has not been heard from`;
  return `Lidhop: this session ${what}. Take no further step here. To bring its work home: lidhop back ${sandbox}. To go on here instead: lidhop keep ${sandbox}`;
}

/** For a system on which no agent has been seen to obey the hooks. */
export const untriedFenceWarning = (platform: string): string | undefined =>
  platform === 'win32'
    ? 'On Windows, the hooks that hold an agent after its session has moved are not known to work. After a sleep, the agent here may repeat the sandbox’s steps until Lidhop has ended it. A round trip tries them: `lidhop doctor --full`, or in Settings.'
    : undefined;
