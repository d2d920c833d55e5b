/* eslint-disable no-control-regex -- control characters are this file's subject */

/**
 * The modes that a sandbox may set: cursor keys, origin, wrap, the cursor, the alternate screen, the mouse, bracketed
 * paste and synchronised updates.
 */
const MODES = ['1', '6', '7', '12', '25', '47', '1000', '1002', '1003', '1006', '1047', '1048', '1049', '2004', '2026'];

/** Leaves a terminal as a shell expects it. */
export const RESET_MODES =
  '\x1b7\x1b[r\x1b8\x1b[?1;1000;1002;1003;1006;2004;2026l\x1b[?7;25h\x1b[4l\x1b[0m\x1b[0 q\x1b>\x1b(B\x0f';

const SPECIAL = /[\x00-\x06\x10-\x1f\x7f-\x9f]/g;
const SEQUENCE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|[ -/]+[0-~]|[0-Z\\-~])/y;
const UNFINISHED = /\x1b(?:\[[0-?]*[ -/]*|[ -/]*)$/y;
const STRING_END = /[\x07\x18\x1a\x1b\x9c]/g;
const LONGEST_SEQUENCE = 256;

/**
 * The part of an escape sequence that may pass: drawing, but nothing that a terminal answers or acts on outside its
 * screen.
 */
function allowedForm(sequence: string, keepsScrollback: boolean): string {
  const [, modes, switched] = /^\x1b\[\?([\d;]+)([hl])$/.exec(sequence) ?? [];
  if (modes) {
    const allowedModes = modes.split(';').filter((mode) => MODES.includes(mode));
    return allowedModes.length > 0 ? `\x1b[?${allowedModes.join(';')}${switched ?? ''}` : '';
  }
  if (/\d{5}/.test(sequence) || (keepsScrollback && /^\x1b\[0*3(?:;.*)?J$/.test(sequence))) return '';
  return /^\x1b(?:\[(?:[\d;:]*m|[\d;]*[@A-MPSXZ`abd-grsu]|\d*T|4[hl]|\d? q)|[78DEHM=>]|[()][0B])$/.test(sequence)
    ? sequence
    : '';
}

/**
 * Makes a sandbox's screen safe to show. The sandbox can't write the clipboard, set a title or plant a link, and since no query
 * gets through, no terminal ever types an answer into the agent.
 */
export class TerminalFilter {
  private unfinished = '';
  private isInString = false;

  /** `keepsScrollback` is for the user's own terminal, whose earlier contents the sandbox must not erase. */
  constructor(private readonly keepsScrollback = false) {}

  push(chunk: string): string {
    const text = this.unfinished + chunk;
    const matchAt = (pattern: RegExp, position: number): RegExpExecArray | null => {
      pattern.lastIndex = position;
      return pattern.exec(text);
    };
    let output = '';
    this.unfinished = '';
    for (let position = 0; position < text.length;) {
      const special = matchAt(this.isInString ? STRING_END : SPECIAL, position);
      if (!this.isInString) output += text.slice(position, special?.index);
      if (!special) break;
      this.isInString = false;
      position = special.index;
      const sequence = matchAt(SEQUENCE, position)?.[0];
      if (!sequence && text.length - position < LONGEST_SEQUENCE && matchAt(UNFINISHED, position)) {
        this.unfinished = text.slice(position);
        break;
      }
      this.isInString = /^\x1b[\]PX^_k]$/.test(sequence ?? '');
      output += sequence ? allowedForm(sequence, this.keepsScrollback) : '';
      position += sequence?.length ?? 1;
    }
    return output;
  }
}
