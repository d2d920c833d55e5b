const SHELL_CALLS = {
  claude: (command) => ({ command }),
  codex: (cmd) => ({ cmd }),
};

/** What a model would do with the prompts of `doctor --full`. It takes the code word from the conversation. */
export function roundTripSteps(agent, more = {}) {
  const write = (text) => `echo ${/word-[\da-f]{6}/.exec(text)[0]} | cat - note.txt > result.txt`;
  return [
    { shell: 'git pause' },
    { tool: agent === 'claude' ? 'Bash' : 'exec_command', input: (text) => SHELL_CALLS[agent](write(text)), ...more },
    { say: 'Written.' },
  ];
}
