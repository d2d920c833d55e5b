import * as z from 'zod';
import { providerNameFor } from '../../../../shared/model/agents';
import { hasCode, LidhopError, messageOf } from '../../../../shared/model/errors';
import { formatAllowRule } from '../../../../shared/model/network-policy';
import { SIZES } from '../../../../shared/model/spec';
import { MINUTE, SECOND } from '../../../../shared/text/quantities';
import { pollUntil } from '../../../system/async';
import type { Clock } from '../../../system/clock';
import { commandPipe } from '../../../system/command-pipe';
import { IN_HOME } from '../../bootstrap';
import { type AllowedHosts, type ListedVm, type Provider, type ProviderContext, sizeWith } from '../provider';
import { atMostOnce, repeatable } from '../provider-errors';
import { parseVmName, vmName } from '../vm-name';
import { checkSbx, requireRecentSbx, sbx, sbxError } from './sbx';

const SBX_FAILED = 125;
const EVERYWHERE = '**';
const CREATE_MS = 10 * MINUTE;

const STATUSES: Record<string, ListedVm['status']> = {
  running: 'running',
  degraded: 'running',
  stopped: 'stopped',
  failed: 'failed',
};

const listingSchema = z.object({
  sandboxes: z
    .array(
      z.object({
        name: z.string().default(''),
        id: z.string(),
        status: z.string(),
        cpus: z.number().nullish(),
        expires_at: z.string().nullish(),
      }),
    )
    .nullable(),
});
const ttlSchema = z.object({ expires_in_seconds: z.number(), max_remaining_seconds: z.number().nullish() });

/** Reads sbx's JSON. An answer that can't be read is an error, so that it never passes for an empty list. */
async function ask<T>(schema: z.ZodType<T>, ...args: string[]): Promise<T> {
  const text = await sbx(args);
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    const message = `The answer to \`sbx --cloud ${args.join(' ')}\` can’t be read: ${text.slice(0, 200)}`;
    throw new LidhopError('provider_refused', message, 'Update sbx and Lidhop.');
  }
}

async function list(clock: Clock): Promise<ListedVm[]> {
  const { sandboxes } = await repeatable(clock, () => ask(listingSchema, 'ls', '--json'));
  return (sandboxes ?? []).flatMap(({ name, id, status, cpus, expires_at }) => {
    const label = parseVmName(name);
    const expiresAt = Date.parse(expires_at ?? '');
    const facts = { handle: id, size: sizeWith(cpus ?? 2), expiresAt: expiresAt > 0 ? expiresAt : null };
    return label ? { ...label, ...facts, status: STATUSES[status.toLowerCase()] ?? 'changing' } : [];
  });
}

/** sbx has no code for a rule or a secret that is gone already, so its message is read. */
function unlessAbsent(error: unknown): void {
  if (!hasCode(error, 'provider_refused') || !/not.?found|no such|does not exist/i.test(messageOf(error))) throw error;
}

const patternsOf = (allowed: AllowedHosts): string[] => allowed?.map(formatAllowRule) ?? [EVERYWHERE];
const seconds = (milliseconds: number): string => `${Math.ceil(milliseconds / SECOND)}s`;

/** Docker Cloud Sandboxes, through Docker's `sbx`, which holds the sign-in. */
export const openProvider = ({ clock }: ProviderContext): Provider => ({
  check: async () => [await checkSbx()],

  list: () => list(clock),

  async create(order) {
    await requireRecentSbx();
    const { cpus, gibibytes } = SIZES[order.size];
    const args = [
      ...['create', '--name', vmName(order), '--cpus', String(cpus), '--memory', `${gibibytes}g`],
      ...['--ttl', seconds(order.lifeMs), '--on-timeout', 'stop', '--allow-network', EVERYWHERE],
      ...(order.image ? ['--image-ref', order.image] : [order.agent]),
    ];
    await atMostOnce(clock, () => sbx(args, undefined, CREATE_MS));
    const created = (await list(clock)).find((vm) => vmName(vm) === vmName(order));
    if (created && created.status !== 'failed') return created;
    throw sbxError(`${vmName(order)} ${created ? 'failed to start' : 'is not listed after it was created'}.`);
  },

  shellOf: ({ handle }) => ({
    isText: true,
    runScript(script, { signal }) {
      const pipe = commandPipe(
        'sbx',
        ['--cloud', 'exec', '-i', handle, 'sh', '-c', IN_HOME + script],
        process.env,
        signal,
      );
      const ended = pipe.exit.then(({ code, stderr }) => (code === SBX_FAILED ? sbxError(stderr) : stderr));
      return Promise.resolve({ ...pipe, ended });
    },
  }),

  // An extension is relative, so each attempt begins by reading where the expiry is now.
  lengthen: ({ handle }, lifeMs) =>
    repeatable(clock, async () => {
      const read = (): Promise<z.infer<typeof ttlSchema>> => ask(ttlSchema, 'ttl', '--json', handle);
      const { expires_in_seconds: left, max_remaining_seconds: most } = await read();
      const more = Math.min(Math.ceil(lifeMs / SECOND), most ?? Infinity) - left;
      if (more <= 1) return left * SECOND;
      // Both figures are rounded, and a request past the ceiling may be refused whole.
      await sbx(['ttl', `+${left + more === most ? more - 1 : more}s`, handle]);
      return (await read()).expires_in_seconds * SECOND;
    }),

  async stop({ handle }) {
    await repeatable(clock, () => sbx(['stop', handle]));
  },

  async remove({ handle }) {
    let failure: unknown;
    // Removal is refused while the VM is starting or stopping, and its name stays taken until it has gone.
    const isGone = async (): Promise<boolean> => {
      failure = await sbx(['rm', '--force', handle]).then(
        () => undefined,
        (error: unknown) => error,
      );
      return !(await list(clock)).some((vm) => vm.handle === handle);
    };
    if (!(await pollUntil(isGone, MINUTE, SECOND, clock)))
      throw sbxError(failure ? messageOf(failure) : 'it is still listed.');
  },

  async setNetwork(vm, allowed, earlier) {
    await requireRecentSbx();
    const wanted = patternsOf(allowed);
    const scope = ['--sandbox', vmName(vm)];
    const isInForce = (pattern: string): boolean => earlier.every((old) => patternsOf(old).includes(pattern));
    for (const pattern of wanted.filter((each) => !isInForce(each)))
      await repeatable(clock, () => sbx(['policy', 'allow', 'network', pattern, ...scope]));
    for (const pattern of new Set(earlier.flatMap(patternsOf).filter((each) => !wanted.includes(each))))
      await repeatable(clock, () => sbx(['policy', 'rm', 'network', ...scope, '--resource', pattern, '--force'])).catch(
        unlessAbsent,
      );
  },

  secrets: {
    async hold(label, agent, key, replaces) {
      const args = [
        'secret',
        'set',
        providerNameFor({ agent }),
        '--sandbox',
        vmName(label),
        ...(replaces ? ['--force'] : []),
      ];
      await atMostOnce(clock, () => sbx(args, `${key}\n`));
    },
    async forget(label, agent) {
      const args = ['secret', 'rm', providerNameFor({ agent }), '--sandbox', vmName(label), '--force'];
      await repeatable(clock, () => sbx(args)).catch(unlessAbsent);
    },
  },
});
