import * as z from 'zod';
import { AGENTS } from './agents';

export const agentSchema = z.enum(AGENTS);

/** Safe as a file name and as a program's argument. Only an agent's definition knows what its own ids look like. */
export const sessionIdSchema = z.string().regex(/^[0-9A-Za-z][\w-]{0,127}$/);

export const permissionsSchema = z.record(z.string(), z.unknown());
