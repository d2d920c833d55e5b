// How a keeper gets downloads from its warden: HTTP, on a socket in `Layout.link`.

export const DOWNLOADS_SOCKET = 'downloads.sock';
/** Asking for this path puts the program of that name into `Layout.link`. A failure's body says why. */
export const MISE_PROGRAM = 'mise';
/** With a URL behind it, this path gives that file through the host's cache. */
export const CACHED_PATH = '/cached/';
/** The URLs that are worth caching: archives, with no password or query. Rust and JavaScript read it alike. */
export const CACHEABLE_URL = String.raw`^(https?://[^/@?#]+/[^?#]+\.(?:tar\.(?:gz|xz|zst|bz2)|tgz|zip))$`;
