export const COLOURS = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };
export type Colour = keyof typeof COLOURS;
/** A line is made of plain pieces and coloured ones. */
export type TextPiece = string | [Colour, string];

/** The sandbox's own entries are about every session. With no `sessionId`, so is every entry. */
export const isAboutSession = (entry: { sessionId?: string | null }, sessionId: string | null | undefined): boolean =>
  !sessionId || !entry.sessionId || entry.sessionId === sessionId;
