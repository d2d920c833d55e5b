import type { ReactElement } from 'react';
import { plainText } from '../../shared/text/plain-text';

/** A message, with what it has between backticks set as code. It stays text, whoever wrote it. */
export function Prose({ text }: { text: string }): ReactElement {
  const pieces = plainText(text).split(/`([^`\n]+)`/);
  return <>{pieces.map((piece, position) => (position % 2 ? <code key={position}>{piece}</code> : piece))}</>;
}
