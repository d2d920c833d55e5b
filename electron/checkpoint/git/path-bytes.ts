import { isUtf8 } from 'node:buffer';

// A file name is bytes. In a name that isn't UTF-8, each high byte is held as a lone surrogate, which text never has.
const ESCAPE = 0xdc00;
const ESCAPED = /([\udc80-\udcff])/u;

export function decodePath(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  const escape = (name: string): string => {
    const raw = Buffer.from(name, 'latin1');
    return isUtf8(raw)
      ? raw.toString()
      : String.fromCharCode(...Array.from(raw, (byte) => (byte < 0x80 ? byte : ESCAPE + byte)));
  };
  // Each name is decoded by itself, so that a folder's name decodes the same whichever file in it the path leads to.
  return bytes.toString('latin1').split('/').map(escape).join('/');
}

/** The records between NUL bytes. Decoding them all at once is many times faster than one by one. */
export function decodeRecords(bytes: Buffer): string[] {
  if (isUtf8(bytes)) return bytes.toString().split('\0');
  return bytes
    .toString('latin1')
    .split('\0')
    .map((record) => decodePath(Buffer.from(record, 'latin1')));
}

export function encodePath(path: string): Buffer {
  if (!ESCAPED.test(path)) return Buffer.from(path);
  const pieces = path.split(ESCAPED);
  return Buffer.concat(
    pieces.map((piece, i) => (i % 2 ? Buffer.of(piece.charCodeAt(0) - ESCAPE) : Buffer.from(piece))),
  );
}

/** A repo path as the file system's calls take it. */
export function onDisk(root: string, path: string): Buffer {
  return encodePath(`${root}/${path}`);
}

export function asRecords(records: Iterable<string>): Buffer {
  return encodePath(Array.from(records, (record) => `${record}\0`).join(''));
}

/** git's C-style quoting, for the few inputs that have no `-z`. */
export function cQuote(path: string): string {
  const octal = (character: string): string => `\\${character.charCodeAt(0).toString(8).padStart(3, '0')}`;
  return `"${encodePath(path)
    .toString('latin1')
    .replace(/[^ !#-[\]-~]/g, octal)}"`;
}
