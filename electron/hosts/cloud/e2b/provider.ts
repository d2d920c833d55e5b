import { ALL_TRAFFIC, type ConnectionOpts, Sandbox, type SandboxInfo, SandboxNotFoundError } from 'e2b';
import { SHORT_TASK_LIFE_MS } from '../../../../shared/model/cloud-providers';
import { type LidhopError, messageOf } from '../../../../shared/model/errors';
import { SECOND } from '../../../../shared/text/quantities';
import { shellQuote } from '../../../../shared/text/shell-quote';
import { IN_HOME } from '../../bootstrap';
import { type ListedVm, type Provider, type ProviderContext, sizeWith } from '../provider';
import { atMostOnce, repeatable } from '../provider-errors';
import { parseVmName, vmName } from '../vm-name';
import { startCommand } from './command';
import { ceilingIn, e2bError } from './errors';
import { buildTemplate, templateName } from './template';

const OURS = { madeBy: 'lidhop' };

function vmOf({ metadata, sandboxId, state, cpuCount, endAt }: SandboxInfo): ListedVm[] {
  const label = parseVmName(metadata.name ?? '');
  const status = ({ running: 'running', paused: 'stopped' } as const)[state] ?? 'changing';
  return label ? [{ ...label, handle: sandboxId, status, size: sizeWith(cpuCount), expiresAt: endAt.getTime() }] : [];
}

/** E2B, through its SDK. The account's key is read again for each request. */
export function openProvider({ hostName, clock, accountKey }: ProviderContext): Provider {
  const explain = (error: unknown): LidhopError => e2bError(error, hostName);
  // The SDK's own retries would send a creation again after a 502.
  const attempt = <T>(request: (options: ConnectionOpts) => Promise<T>): Promise<T> =>
    accountKey()
      .then((key) => request({ apiKey: key, retries: 0, debug: false }))
      .catch((error: unknown) => Promise.reject(explain(error)));
  const ask = <T>(request: (options: ConnectionOpts) => Promise<T>): Promise<T> =>
    repeatable(clock, () => attempt(request));

  return {
    check: () => Promise.resolve([]),

    list: (expected) =>
      ask(async (options) => {
        const pages = Sandbox.list({ ...options, query: { metadata: OURS, state: ['running', 'paused'] } });
        const infos: SandboxInfo[] = [];
        while (pages.hasNext) infos.push(...(await pages.nextItems()));
        // A VM that changes state between two pages can be missing from both.
        for (const handle of expected.filter((id) => !infos.some(({ sandboxId }) => sandboxId === id))) {
          try {
            infos.push(await Sandbox.getInfo(handle, options));
          } catch (error) {
            if (!(error instanceof SandboxNotFoundError)) throw error;
          }
        }
        return infos.flatMap(vmOf);
      }),

    async create(order) {
      const { maker, agent, id, size, image, lifeMs } = order;
      const start = (): Promise<Sandbox> =>
        atMostOnce(clock, () =>
          attempt((options) =>
            Sandbox.create(templateName(size, image), {
              ...options,
              timeoutMs: lifeMs,
              metadata: { ...OURS, name: vmName(order) },
              lifecycle: { onTimeout: 'pause', autoResume: false },
              network: { allowPublicTraffic: false },
            }),
          ),
        );
      const { sandboxId: handle } = await start().catch(async (error: unknown) => {
        // The template is missing: it was never built, or a failed build left its name with nothing behind it.
        if (!/\b404:/.test(messageOf(error))) throw error;
        await attempt((options) => buildTemplate(options, size, image));
        return start();
      });
      return { maker, agent, id, size, handle, status: 'running', expiresAt: clock.now() + lifeMs };
    },

    shellOf: ({ handle, status }) => ({
      isText: true,
      async runScript(script, { signal }) {
        // Connecting also lengthens a VM's life to this timeout, which merely reading a running VM's state must not do.
        const timeoutMs = status === 'running' ? SECOND : SHORT_TASK_LIFE_MS;
        const sandbox = await ask((options) => Sandbox.connect(handle, { ...options, timeoutMs }));
        const command = `exec ${shellQuote('sh', '-c', IN_HOME + script)}`;
        return attempt(() => startCommand(sandbox, command, signal, explain));
      },
    }),

    lengthen: ({ handle }, lifeMs) =>
      ask(async (options) => {
        const left = async (): Promise<number> =>
          (await Sandbox.getInfo(handle, options)).endAt.getTime() - clock.now();
        // A timeout counts from now, so a shorter one would take time away.
        const before = await left();
        if (before >= lifeMs) return before;
        await Sandbox.setTimeout(handle, lifeMs, options).catch((error: Error) => {
          const ceilingMs = ceilingIn(error);
          return ceilingMs === undefined ? Promise.reject(error) : Sandbox.setTimeout(handle, ceilingMs, options);
        });
        return Math.min(await left(), lifeMs);
      }),

    shorten: ({ handle }, lifeMs) => ask((options) => Sandbox.setTimeout(handle, lifeMs, options)),

    async stop({ handle }) {
      await ask((options) => Sandbox.pause(handle, options));
    },

    async remove({ handle }) {
      await ask((options) => Sandbox.kill(handle, options));
    },

    setNetwork: ({ handle }, allowed) =>
      ask((options) => {
        const allowOut = [...new Set(allowed?.map((rule) => rule.host))];
        return Sandbox.updateNetwork(handle, allowed ? { allowOut, denyOut: [ALL_TRAFFIC] } : {}, options);
      }),
  };
}
