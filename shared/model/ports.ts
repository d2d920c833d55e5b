import * as z from 'zod';
import { LidhopError } from './errors';

export const MOST_LISTED_PORTS = 100;

export const portSchema = z.number().int().min(1).max(65535);

/** A TCP port that something listens on in a sandbox. `program` is the sandbox's own text. */
export const listeningPortSchema = z.object({ port: portSchema, program: z.string().max(200) });
export type ListeningPort = z.infer<typeof listeningPortSchema>;

export interface PortPair {
  remote: number;
  /** Left out, it is the same port if that is free here, and otherwise any. */
  local?: number;
}

export function parsePortPair(text: string): PortPair {
  const [, ...numbers] = /^(\d+)(?::(\d+))?$/.exec(text.trim()) ?? [];
  const [remote, local] = numbers.filter(Boolean).map((number) => portSchema.safeParse(Number(number)).data ?? 0);
  if (!remote || local === 0)
    throw new LidhopError(
      'usage',
      `"${text}" is not a port.`,
      'Write it like 3000, or 3000:8080 to have it on 8080 here.',
    );
  return { remote, local };
}
