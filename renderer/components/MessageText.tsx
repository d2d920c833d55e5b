import type { ReactElement } from 'react';
import { plainText } from '../../shared/text/plain-text';
import { forWindow } from '../../shared/view/window-text';

/** One of Lidhop's messages in the window's words, with what it has between backticks set as code. Nothing in it is read as HTML, whoever wrote it. */
export function MessageText({ text }: { text: string }): ReactElement {
  const pieces = plainText(forWindow(text)).split(/`([^`\n]+)`/);
  return <>{pieces.map((piece, position) => (position % 2 ? <code key={position}>{piece}</code> : piece))}</>;
}
