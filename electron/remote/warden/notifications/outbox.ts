import { createHash, randomBytes } from 'node:crypto';
import { rm } from 'node:fs/promises';
import * as z from 'zod';
import { messageSchema } from '../../../notify/message';
import { SerialQueue } from '../../../system/async';
import { logIgnored } from '../../../system/debug-log';
import { readText, writeJson } from '../../../system/files';
import { parseRow } from '../../../system/json-rows';

const TOKEN_BYTES = 24;

const unsentSchema = z.object({
  /** The target, by `idOfTarget`. */
  target: z.string(),
  message: messageSchema,
  /** It is dropped once the event with this key no longer holds. */
  onlyWhile: z.string().optional(),
  expiresAt: z.number(),
});
export type Unsent = z.infer<typeof unsentSchema>;

/** A button that may yet be pressed. */
const openButtonSchema = z.object({
  tokenHash: z.string(),
  target: z.string(),
  eventKey: z.string(),
  buttonId: z.string(),
  expiresAt: z.number(),
});
export type OpenButton = z.infer<typeof openButtonSchema>;

const fileSchema = z.object({ unsent: z.array(unsentSchema), buttons: z.array(openButtonSchema) });

export const hashOf = (text: string): string => createHash('sha256').update(text).digest('base64url');

/** The messages that have yet to be delivered, and the buttons that are still good. Both outlast the warden. */
export class Outbox {
  private readonly writes = new SerialQueue();

  private constructor(
    private readonly file: string,
    private contents: z.infer<typeof fileSchema>,
  ) {}

  static async open(file: string): Promise<Outbox> {
    const saved = fileSchema.safeParse(parseRow((await readText(file)) ?? '')).data;
    return new Outbox(file, saved ?? { unsent: [], buttons: [] });
  }

  get unsent(): readonly Unsent[] {
    return this.contents.unsent;
  }

  get buttons(): readonly OpenButton[] {
    return this.contents.buttons;
  }

  get isEmpty(): boolean {
    return this.unsent.length + this.buttons.length === 0;
  }

  add(unsent: Unsent): void {
    this.change({ unsent: [...this.unsent, unsent] });
  }

  /** Returns the token that pressing it sends back. */
  openButton(button: Omit<OpenButton, 'tokenHash'>): string {
    const token = randomBytes(TOKEN_BYTES).toString('base64url');
    this.change({ buttons: [...this.buttons, { ...button, tokenHash: hashOf(token) }] });
    return token;
  }

  /** Undefined for a token that is not good. Taking one closes all of its event's buttons, at every target. */
  takeButton(token: string): OpenButton | undefined {
    const hash = hashOf(token);
    const taken = this.buttons.find(({ tokenHash }) => tokenHash === hash);
    if (taken) this.keepButtons(({ eventKey }) => eventKey !== taken.eventKey);
    return taken;
  }

  keepUnsent(isKept: (unsent: Unsent) => boolean): void {
    if (!this.unsent.every(isKept)) this.change({ unsent: this.unsent.filter(isKept) });
  }

  keepButtons(isKept: (button: OpenButton) => boolean): void {
    if (!this.buttons.every(isKept)) this.change({ buttons: this.buttons.filter(isKept) });
  }

  flushed(): Promise<void> {
    return this.writes.run(() => Promise.resolve());
  }

  private change(changes: Partial<Outbox['contents']>): void {
    const contents = { ...this.contents, ...changes };
    this.contents = contents;
    const write = async (): Promise<void> => {
      if (contents !== this.contents) return;
      await (this.isEmpty ? rm(this.file, { force: true }) : writeJson(this.file, { version: 1, ...contents }));
    };
    this.writes.run(write).catch(logIgnored('save the notifications that are yet to be sent'));
  }
}
