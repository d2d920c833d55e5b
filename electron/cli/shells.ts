export const SHELLS = ['bash', 'zsh', 'fish'] as const;

/** A shell's start-up file, and the line for it that runs `lidhop shell-init`. */
export const shellInitLine = (shell: string): string =>
  shell === 'fish'
    ? '~/.config/fish/config.fish: lidhop shell-init fish | source'
    : `~/.${shell}rc: eval "$(lidhop shell-init ${shell})"`;
