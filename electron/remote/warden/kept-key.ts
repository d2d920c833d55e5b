import { rm } from 'node:fs/promises';
import { type AgentKeys, agentKeysSchema, modelKeySchema, type SentKeys } from '../../../shared/model/credential';
import { messageOf } from '../../../shared/model/errors';
import { isUp } from '../../../shared/model/warden-state';
import { waitsForAnswer } from '../../../shared/rules/warden/status';
import { SerialQueue } from '../../system/async';
import { exists, readText, writeJson } from '../../system/files';
import { parseRow } from '../../system/json-rows';
import { bootScript, type SandboxPaths } from '../paths';
import type { Warden } from './warden';

/** The first session's key is the file's own fields, as it was in the releases that ran one session. */
const fileSchema = modelKeySchema.partial().extend({ otherKeys: agentKeysSchema.optional() });

export async function readKeptKeys(paths: SandboxPaths): Promise<SentKeys> {
  const kept = fileSchema.safeParse(parseRow((await readText(paths.keptKey)) ?? '')).data;
  return { key: modelKeySchema.safeParse(kept).data ?? null, otherKeys: kept?.otherKeys };
}

/** On a host that keeps keys, has them on disk for just as long as an agent works or waits for an answer. */
export class KeptKey {
  private readonly writes = new SerialQueue();
  /** What the file holds. Undefined until this warden has settled that. */
  private onDisk?: AgentKeys | null;

  constructor(private readonly warden: Warden) {}

  sync(): Promise<void> {
    return this.writes.run(async () => {
      const { paths, state, memory } = this.warden;
      // The file is what the agent will be resumed with.
      if (state.cutOff) return;
      const isAtWork = isUp(state) && state.ownership.owner === 'sandbox' && state.agentState === 'working';
      const wanted = state.spec.keepsKey && (isAtWork || waitsForAnswer(this.warden)) ? memory.keys : null;
      if (wanted === this.onDisk) return;
      this.onDisk = wanted;
      try {
        const { [state.spec.agent]: key, ...others } = wanted ?? {};
        const otherKeys = Object.keys(others).length > 0 ? others : undefined;
        if (wanted && (await exists(bootScript(paths.hostFolder))))
          await writeJson(paths.keptKey, { version: 1, ...key, otherKeys });
        else await rm(paths.keptKey, { force: true });
      } catch (error) {
        const text = `The key on the host could not be ${wanted ? 'saved' : 'deleted'}: ${messageOf(error)}`;
        this.warden.apply({ type: 'announced', text });
      }
    });
  }

  /** Keeps the file in step with the state from now on. It never resolves. */
  async follow(): Promise<void> {
    for (;;) {
      const { changed } = this.warden.store;
      await this.sync();
      await changed;
    }
  }
}
