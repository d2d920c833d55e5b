// The addresses by which a sandbox's plain TCP and DNS reach its keeper. docs/network.md says how they fit together.
import * as z from 'zod';

/** The name server in the sandbox's /etc/resolv.conf. */
export const NAME_SERVER = '127.0.0.53';
/** The first two bytes of the addresses of forwards. */
export const FORWARD_PREFIX = [127, 77] as const;
/** A redirected connection arrives at an address of these two bytes, and then the two of the port that it was for. */
export const REDIRECT_PREFIX = [127, 78] as const;

const port = z.number().int().min(1).max(65535);
/** Where the keeper listens for redirected connections and DNS queries. */
export const redirectPortsSchema = z.object({ tcp: port, dns: port });
export type RedirectPorts = z.infer<typeof redirectPortsSchema>;

/** `GET` of this path and `TYPE/NAME`, on the egress socket, is a DNS query. */
export const LOOKUP_PATH = '/names/';
/** The records of a `RecordType`, as Node gives them, and none for the type `A`. Null if there is no such name. */
export type LookupAnswer = unknown[] | null;
/** The types whose real records a sandbox gets. MongoDB's clients need both. */
export type RecordType = 'SRV' | 'TXT';
export const isRecordType = (type: string): type is RecordType => type === 'SRV' || type === 'TXT';

/** On a `CONNECT`, marks an agent's own update or telemetry call. The policy applies, but a denial is not listed. */
export const OWN_CALL_HEADER = 'lidhop-own-call';
