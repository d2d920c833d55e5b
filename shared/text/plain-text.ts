/* eslint-disable no-control-regex -- control characters are this file's subject */
const COLOUR = /\x1b\[[\d;]*m/g;
const UNSAFE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

function escapeCharacter(character: string): string {
  const code = character.charCodeAt(0);
  return code > 0xff ? `\\u${code.toString(16)}` : `\\x${code.toString(16).padStart(2, '0')}`;
}

/** Text that can't move a terminal's cursor, set its clipboard or reorder itself. Lines and tabs stay. */
export function plainText(text: string): string {
  return text.replace(COLOUR, '').replaceAll('\r\n', '\n').replace(UNSAFE, escapeCharacter);
}

/** Like `plainText`, but colours stay. */
export function colouredText(text: string): string {
  const colours = text.match(COLOUR) ?? [];
  return text
    .split(COLOUR)
    .map((piece, position) => plainText(piece) + (colours[position] ?? ''))
    .join('');
}

/** For a name in a list, where a line break could pass for another entry. */
export function plainLine(text: string): string {
  return text.replace(UNSAFE, escapeCharacter).replace(/[\n\t]/g, escapeCharacter);
}

export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

/** Leaves out the middle, and keeps more of the end, which is where a command prints its result. */
export function clipMiddle(text: string, length: number): string {
  if (text.length <= length) return text;
  const gap = '\n…\n';
  const head = Math.floor(length / 4);
  return text.slice(0, head) + gap + text.slice(head + gap.length - length);
}
