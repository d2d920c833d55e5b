// The transcript*.ts files are for agents that keep a session as one growing file of JSON rows, with side files.
import { open } from 'node:fs/promises';
import { pollUntil } from '../system/async';
import { NEWLINE } from '../system/byte-reader';
import { logIgnored } from '../system/debug-log';
import { firstOf, lastRowsOf, type Row } from '../system/json-rows';
import type { SessionFormat } from './definition';
import { programsRunIn, type ShellCommandRows } from './programs-run';
import type { SessionPlace } from './session-place';

export interface TranscriptFormat extends Pick<SessionFormat, 'isSessionId' | 'files' | 'locate'> {
  /** Which of a session's files is its transcript. */
  transcriptName(names: readonly string[], id: string): string | undefined;
  /** The shell commands that a row starts. Only rows that hold one of the `marks` are looked at. */
  shellCommands: ShellCommandRows;
  /** The command that was running when the transcript ends, if one was. */
  unfinishedCommand(transcript: string): Promise<string | null>;
}

export async function transcriptOf(format: TranscriptFormat, place: SessionPlace): Promise<string | undefined> {
  if (place.id === '') return undefined;
  const files = await format.files(place);
  const names = files.map((file) => file.name);
  const name = format.transcriptName(names, place.id);
  return files.find((file) => file.name === name)?.path;
}

/** A killed agent may have left its last row unfinished, and the new one must not be joined to that. */
export async function appendRow(path: string, row: Row): Promise<void> {
  const file = await open(path, 'a+', 0o600);
  try {
    const { size } = await file.stat();
    const { buffer } = await file.read(Buffer.of(NEWLINE), 0, 1, Math.max(0, size - 1));
    await file.appendFile(`${buffer[0] === NEWLINE ? '' : '\n'}${JSON.stringify(row)}\n`);
  } finally {
    await file.close();
  }
}

export function sessionFormatOf(format: TranscriptFormat): SessionFormat {
  return {
    isSessionId: (id) => format.isSessionId(id),
    files: (place) => format.files(place),
    locate: (place, name) => format.locate(place, name),

    async conversationFiles(place) {
      const transcript = await transcriptOf(format, place);
      return transcript ? [transcript] : [];
    },

    async cutOffCommand(place) {
      const transcript = await transcriptOf(format, place);
      return transcript ? format.unfinishedCommand(transcript) : null;
    },

    async programsRun(place) {
      const files = place.id === '' ? [] : await format.files(place);
      const transcripts = files.flatMap(({ name, path }) => (name.endsWith('.jsonl') ? path : []));
      return programsRunIn(transcripts, format.shellCommands);
    },

    async waitUntilRecorded(place, text, milliseconds) {
      const transcript = await transcriptOf(format, place);
      if (!transcript) return;
      const isRecorded = async (): Promise<boolean> =>
        (await firstOf(lastRowsOf(transcript, [text])).catch(logIgnored('read the transcript’s end'))) !== undefined;
      await pollUntil(isRecorded, milliseconds);
    },
  };
}
