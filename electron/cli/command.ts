import type { Context } from './context';
import type { Definition } from './definition';

/** A command of the laptop's. One that a host has too is a `SandboxCommand`. */
export type CommandDefinition = Definition<Context>;
