import { join } from 'node:path';

/** The local host's own folder, inside Lidhop's. It exists once that host has been used. */
export const localHostFolder = (home: string): string => join(home, 'local-host');
