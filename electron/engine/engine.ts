import type { HostConnections } from '../hosts';
import type { Clock } from '../system/clock';

/** What every use case works with. The engine does no terminal or window I/O: fronts pass in how to ask and tell. */
export interface Engine {
  /** Lidhop's own folder on the laptop. */
  home: string;
  clock: Clock;
  hosts: HostConnections;
  /** A file that exists for as long as this Lidhop is installed. */
  program: string;
  /** The gzipped program that is uploaded to hosts. */
  hostProgram: string;
}

export type Progress = (message: string) => void;
