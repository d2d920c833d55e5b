import * as z from 'zod';
import type { Host } from './host';
import { isWardenOutside } from './spec';

export const NOTIFY_KINDS = ['ntfy', 'webhook'] as const;
export const MOST_TARGETS = 10;
export const PUBLIC_NTFY = 'https://ntfy.sh';

/** A webhook's service decides the shape of its messages. */
export const SERVICE_TITLES = { ntfy: 'ntfy', slack: 'Slack', discord: 'Discord', webhook: 'Webhook' };
export type NotifyService = keyof typeof SERVICE_TITLES;
export const notifyServiceSchema = z.enum(Object.keys(SERVICE_TITLES) as [NotifyService, ...NotifyService[]]);

/** Where a host sends notifications. The URL is as secret as the token. */
export const notifyTargetSchema = z.object({
  name: z.string(),
  service: notifyServiceSchema,
  url: z.string(),
  token: z.string().nullable(),
  titlesOnly: z.boolean(),
});
export type NotifyTarget = z.infer<typeof notifyTargetSchema>;

/** One computer's targets, as a host keeps them for that computer's sandboxes. */
export const notifySettingsSchema = z.object({
  /** Changes with the targets, so that the computer can tell whether a host has the latest without reading a secret. */
  revision: z.string(),
  /** What that computer calls the host. */
  hostName: z.string(),
  targets: z.array(notifyTargetSchema).max(MOST_TARGETS),
});
export type NotifySettings = z.infer<typeof notifySettingsSchema>;

/** A target as it is listed, with no secret. Scripts depend on these names. */
export interface NotifyTargetView {
  name: string;
  kind: (typeof NOTIFY_KINDS)[number];
  service: NotifyService;
  /** The URL without its path. */
  server: string;
  hasToken: boolean;
  titlesOnly: boolean;
  storage: 'keychain' | 'file';
}

/** Where the agent could read a target's URL, the host is never given it. */
export const canNotify = ({ isolation }: Pick<Host, 'isolation'>): boolean => isWardenOutside(isolation);

export const cannotNotify = ({ name }: Pick<Host, 'name'>): string =>
  `${name} sends no notifications, since an agent there could read their address.`;

export function describeWhatIsSent(titlesOnly: boolean): string {
  return titlesOnly
    ? 'Only a title leaves your server: the repo’s name and what happened. Questions then have no buttons.'
    : 'The repo’s name, the agent’s questions and last message, the names of changed files and the cost leave your server.';
}
