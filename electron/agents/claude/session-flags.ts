import { type ParsedFlag, parseFlags } from '../command-line';
import { syntaxOf } from './flag-syntax';

/** The flags that a session was started with. */
export class SessionFlags {
  readonly all: ParsedFlag[];

  constructor(words: readonly string[]) {
    this.all = parseFlags(words, syntaxOf(words).arities);
  }

  has(...wanted: string[]): boolean {
    return this.all.some(({ name }) => wanted.includes(name));
  }

  valuesOf(wanted: string): string[] {
    return this.all.flatMap(({ name, values }) => (name === wanted ? values : []));
  }

  /** Whether Claude Code reads the settings of a scope. */
  reads(scope: string): boolean {
    const sources = this.valuesOf('--setting-sources').at(-1);
    return !this.has('--restricted') && (sources?.split(',').some((source) => source.trim() === scope) ?? true);
  }

  /** It then loads no instructions, hooks, plugins or MCP servers by itself. */
  get isMinimal(): boolean {
    return this.has('--bare', '--safe-mode');
  }
}
