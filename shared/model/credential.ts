import * as z from 'zod';

/** A credential as it is stored and sent. Only electron/models/ and the key store read inside it. */
export const modelKeySchema = z.object({
  key: z.string(),
  baseUrl: z.string().nullable(),
  /** What a gateway or a workspace needs in addition to the key, by lower-case name. As secret as the key. */
  headers: z.record(z.string(), z.string()).optional(),
});
export type ModelKey = z.infer<typeof modelKeySchema>;
