import * as z from 'zod';

/** In `Layout.link`: what the keeper is to add to the sandbox's own folders, so that the host's tools work there. */
export const TOOL_LINKS_FILE = 'tool-links.json';

/** A symlink to a folder of the host's, or a small file. */
const toolLinkSchema = z.union([
  z.object({ path: z.string(), target: z.string() }),
  z.object({ path: z.string(), text: z.string() }),
]);
export const toolLinksSchema = z.array(toolLinkSchema);
export type ToolLink = z.infer<typeof toolLinkSchema>;
