import type { CommandDefinition } from '../command';

export const FOLLOWING_COMMANDS: CommandDefinition[] = [];
