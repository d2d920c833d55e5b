import type { AgentEvent } from '../../../shared/model/warden-state';
import { at, listAt, type Row, textAt } from '../../system/json-rows';
import { failedWith, INTERRUPTED } from '../driving';
import type { TurnEnd } from '../sandbox-agent';
import { faultIn, isApiError } from './login';
import { TurnLog } from './turn-log';
import { PLUGIN_NAME } from './ui-mailbox';

/** A prompt is a string, or a list of blocks if it has a picture. */
const textOf = (holder: unknown, name: string): string =>
  textAt(holder, name) ??
  listAt(holder, name)
    .flatMap((block) => textAt(block, 'text') ?? [])
    .join('\n');

/** Follows the rows that Claude Code's terminal UI adds to its transcript. */
export class TranscriptReader {
  turn: 'working' | TurnEnd | undefined;
  /** How many prompts have come from the keeper's plugin. */
  instructionCount = 0;
  readonly log = new TurnLog();
  private hasFinalReply = false;

  /** For a UI that has gone idle. Esc before the model's first word leaves no row, and a setting can hide the turn's last. */
  closeTurn(): void {
    if (this.turn === 'working') this.turn = this.hasFinalReply ? this.log.finish() : INTERRUPTED;
  }

  beginTurn(): void {
    this.turn = 'working';
    this.hasFinalReply = false;
  }

  read(row: Row): AgentEvent[] {
    if (row.isSidechain === true || row.isMeta === true) return [];
    if (row.subtype === 'turn_duration' && this.turn === 'working') this.turn = this.log.finish();
    // What is typed in mid-turn joins the turn as an attachment.
    if (at(row, 'attachment', 'type') === 'queued_command')
      return this.readPrompt(row.attachment, textOf(row.attachment, 'prompt'));
    if (row.type === 'assistant') return this.readReply(row);
    if (row.type !== 'user' || row.isCompactSummary === true) return [];
    const text = textOf(row.message, 'content');
    if (!text.startsWith('[Request interrupted by user')) return [...this.log.read(row), ...this.readPrompt(row, text)];
    this.turn = INTERRUPTED;
    return [];
  }

  private readPrompt(holder: unknown, text: string): AgentEvent[] {
    const isInstruction = at(holder, 'origin', 'name') === PLUGIN_NAME;
    const origin = at(holder, 'origin', 'kind');
    // Claude Code wraps its own messages, and slash commands, in tags.
    const isTyped = text !== '' && (origin === undefined ? !text.startsWith('<') : origin === 'human');
    if (isInstruction) this.instructionCount++;
    if (isInstruction || isTyped) this.beginTurn();
    return isTyped ? [{ kind: 'prompt', text }] : [];
  }

  private readReply(row: Row): AgentEvent[] {
    const isError = isApiError(row);
    // Claude Code itself adds a synthetic message to close a turn that was cut short.
    if (textAt(row, 'message', 'model') === '<synthetic>' && !isError) return [];
    this.hasFinalReply = textAt(row, 'message', 'stop_reason') === 'end_turn';
    this.turn = isError ? failedWith(textOf(row.message, 'content'), faultIn(row)) : 'working';
    return this.log.read(row);
  }
}
