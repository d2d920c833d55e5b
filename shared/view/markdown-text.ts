// An agent's Markdown for places that show only text: a terminal, a notification, a row of a list.
import { Lexer, type MarkedToken, type Token } from 'marked';
import type { Colour, TextPiece } from './log-text';

const textOf = (pieces: TextPiece[]): string =>
  pieces.map((piece) => (typeof piece === 'string' ? piece : piece[1])).join('');

const coloured = (colour: Colour, tokens: Token[]): TextPiece => [colour, textOf(tokens.flatMap(inlinePieces))];

function inlinePieces(unknownToken: Token): TextPiece[] {
  const token = unknownToken as MarkedToken;
  // Underscores are more often part of a name, as in __init__.py, than emphasis.
  if (token.raw.startsWith('_')) return [token.raw];
  if (token.type === 'strong') return [coloured('bold', token.tokens)];
  if (token.type === 'em') return token.tokens.flatMap(inlinePieces);
  if (token.type === 'codespan') return [['cyan', token.text]];
  if (token.type === 'link' && token.raw.startsWith('['))
    return [...token.tokens.flatMap(inlinePieces), ` (${token.href})`];
  return [token.raw];
}

/** Lists, quotes and tables read well as they are written, so only the marks inside their lines are taken out. */
function blockPieces(unknownToken: Token): TextPiece[] {
  const token = unknownToken as MarkedToken;
  const lineBreaks = token.raw.slice(token.raw.trimEnd().length);
  if (token.type === 'heading') return [coloured('bold', token.tokens), lineBreaks];
  if (token.type === 'code') return [['cyan', token.text], lineBreaks];
  return Lexer.lexInline(token.raw).flatMap(inlinePieces);
}

export const markdownPieces = (markdown: string): TextPiece[] => Lexer.lex(markdown).flatMap(blockPieces);

export const withoutMarkdown = (markdown: string): string => textOf(markdownPieces(markdown));
