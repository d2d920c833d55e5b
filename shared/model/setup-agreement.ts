import * as z from 'zod';

/** What the user saw of the agents' set-up when they agreed to handoffs that they won't be asked about. */
export const setupAgreementSchema = z.object({
  /** The rules that they agreed to go without, each by `nameOfItem`. */
  droppedRules: z.array(z.string()),
  extraFolders: z.array(z.string()),
  /** The set-up's files that looked like secrets in the preview. */
  secretFiles: z.array(z.string()),
  /** The named variables whose values were in an agent's settings. Another session may not have them. */
  settingsVariables: z.array(z.string()),
});
export type SetupAgreement = z.infer<typeof setupAgreementSchema>;
