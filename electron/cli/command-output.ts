import { plainText } from '../../shared/text/plain-text';

/** Splits a command's arguments into those before `--`, and the command to run after it. */
export function commandAfterDashes(words: string[]): { command: string[]; before: string[] } {
  const dashes = process.argv.indexOf('--', 2);
  const command = dashes < 0 ? [] : process.argv.slice(dashes + 1);
  return { command, before: words.slice(0, words.length - command.length) };
}

/** Passes on the output of a command in a sandbox, or keeps it for the one JSON value. */
export class CommandOutput {
  private readonly captured: Buffer[][] = [[], []];
  private readonly decoders = [new TextDecoder(), new TextDecoder()];

  constructor(private readonly isCaptured: boolean) {}

  readonly write = async (fileDescriptor: number, bytes: Buffer): Promise<void> => {
    const position = fileDescriptor === 1 ? 0 : 1;
    if (this.isCaptured) {
      this.captured[position]?.push(bytes);
      return;
    }
    const stream = position === 0 ? process.stdout : process.stderr;
    // A pipe or a file gets the exact bytes. A terminal gets no control sequences from a sandbox.
    const data = stream.isTTY ? plainText(this.decoders[position]?.decode(bytes, { stream: true }) ?? '') : bytes;
    await new Promise((resolve) => stream.write(data, resolve));
  };

  get texts(): { stdout: string; stderr: string } {
    const [stdout = '', stderr = ''] = this.captured.map((chunks) => Buffer.concat(chunks).toString());
    return { stdout, stderr };
  }
}
