import type { Option } from 'commander';
import { flag } from './flags';

/** Names one of a sandbox's sessions, as `chooseSession` takes it. */
export const sessionFlag = (purpose: string): Option =>
  flag('--session <id>', `${purpose}: a session’s id, the start of one, or its agent’s name`);
