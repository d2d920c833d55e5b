import { print, printNote, printTable } from '../terminal';

/** How to subscribe a phone to an ntfy topic, with a QR code on a terminal. */
export async function showTopic(url: string, stream: NodeJS.WriteStream = process.stdout): Promise<void> {
  const printer = stream === process.stdout ? print : printNote;
  const { origin, pathname } = new URL(url);
  printer('In the ntfy app on your phone, subscribe to:');
  printTable(
    [
      ['  server', origin],
      ['  topic', pathname.slice(1)],
    ],
    printer,
  );
  if (stream.isTTY) {
    const { renderUnicodeCompact } = await import('uqr');
    // Black on white whatever the terminal's colours, since a camera may not read it the other way round.
    for (const line of renderUnicodeCompact(url, { border: 2 }).split('\n'))
      stream.write(`  \x1b[97;40m${line}\x1b[0m\n`);
  }
  printer(['dim', 'Whoever can read this topic can also press its buttons.']);
}
