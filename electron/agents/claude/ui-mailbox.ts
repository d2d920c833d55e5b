// How the keeper reaches Claude Code's terminal UI without touching its keyboard: through files in one folder.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DAY, SECOND } from '../../../shared/text/quantities';
import { shellQuote } from '../../../shared/text/shell-quote';
import { listFolder, readText, writeJson, writePrivateFile } from '../../system/files';
import { asRow, parseRow, type Row, textAt } from '../../system/json-rows';
import { processInfo } from '../../system/processes';
import type { ToolCall } from './tool-requests';

export const PLUGIN_NAME = 'lidhop';
const PLUGIN_POLL_MS = 200;

/** A plugin can submit a prompt as the user's. A hook or another session's message would reach the model as somebody else's. */
const pluginCode = (folder: string): string => `const folder = ${JSON.stringify(folder)};
export function register(on) {
  on('session.start', ($, event, next) => {
    let isBusy = false;
    $.clock.every(${PLUGIN_POLL_MS}, async () => {
      if (isBusy) return;
      isBusy = true;
      try {
        const { id, text } = JSON.parse(await $.fs.read(folder + '/instruction'));
        if (!id || id === (await $.fs.read(folder + '/seen'))) return;
        await $.fs.write(folder + '/seen', id);
        await $.prompt.submit({ text, asUser: true });
        await $.fs.write(folder + '/submitted', id);
      } finally {
        isBusy = false;
      }
    });
    return next(event);
  });
}
`;

/** The UI shows its own dialog while this hook waits, and takes whichever answer comes first. */
const HOOK = `ask="$1/ask-$$"; cat >"$ask.part" && mv "$ask.part" "$ask" || exit 0
while [ -e "$ask" ] && [ ! -e "$ask.reply" ] && kill -0 "$PPID"; do sleep 0.2; done 2>/dev/null
cat "$ask.reply" 2>/dev/null; rm -f "$ask" "$ask.reply"
`;

export class UiMailbox {
  private lastId?: string;

  constructor(private readonly folder: string) {}

  /** Writes the plugin and the hook, and returns what the UI needs in order to load them. */
  async install(): Promise<{ args: string[]; settings: Row }> {
    const { folder } = this;
    const plugin = join(folder, 'plugin');
    await writeJson(join(plugin, '.claude-plugin', 'plugin.json'), { name: PLUGIN_NAME });
    await writeJson(join(plugin, 'hooks', 'hooks.json'), { modules: ['./register.js'] });
    await writePrivateFile(join(plugin, 'hooks', 'register.js'), pluginCode(folder));
    await writeJson(join(folder, 'instruction'), {});
    await writePrivateFile(join(folder, 'seen'), '');
    await writePrivateFile(join(folder, 'ask.sh'), HOOK);
    const command = `exec ${shellQuote('sh', join(folder, 'ask.sh'), folder)}`;
    const hooks = { PermissionRequest: [{ hooks: [{ type: 'command', command, timeout: (7 * DAY) / SECOND }] }] };
    return { args: ['--plugin-dir', plugin], settings: { hooks } };
  }

  async post(text: string): Promise<void> {
    this.lastId = randomUUID();
    await writeJson(join(this.folder, 'instruction'), { id: this.lastId, text });
  }

  /** Takes the last text back. False if the plugin has read it, and Claude Code has it in its own queue. */
  async withdraw(): Promise<boolean> {
    await writeJson(join(this.folder, 'instruction'), {});
    await sleep(2 * PLUGIN_POLL_MS);
    return (await readText(join(this.folder, 'seen'))) !== this.lastId;
  }

  /** Whether the last text that was posted has entered the session. */
  async wasSubmitted(): Promise<boolean> {
    return this.lastId !== undefined && (await readText(join(this.folder, 'submitted'))) === this.lastId;
  }

  /** The calls whose hooks still wait, by name. */
  async openCalls(): Promise<Map<string, ToolCall>> {
    const names = await listFolder(this.folder);
    const calls = new Map<string, ToolCall>();
    for (const name of names.filter((each) => /^ask-\d+$/.test(each) && !names.includes(`${each}.reply`))) {
      const input = parseRow((await readText(join(this.folder, name))) ?? '');
      if (input && (await processInfo(Number(name.slice('ask-'.length)))))
        calls.set(name, { name: textAt(input, 'tool_name') ?? '', input: asRow(input.tool_input) ?? {} });
    }
    return calls;
  }

  /** With no decision, the hook ends and leaves the call to the UI. */
  reply(name: string, decision?: Row): Promise<void> {
    const output = decision ? { hookSpecificOutput: { hookEventName: 'PermissionRequest', decision } } : {};
    return writeJson(join(this.folder, `${name}.reply`), output);
  }
}
