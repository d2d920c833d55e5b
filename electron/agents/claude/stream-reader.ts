import type { AgentEvent } from '../../../shared/model/warden-state';
import { asRow, at, listAt, numberAt, type Row, textAt, textsAt } from '../../system/json-rows';
import { failedWith, INTERRUPTED } from '../driving';
import type { AgentRequest, TurnEnd } from '../sandbox-agent';
import type { ProcessState } from './process';
import { decisionOn, questionsOf } from './tool-requests';
import { TurnLog } from './turn-log';

const notice = (text: string): AgentEvent[] => [{ kind: 'notice', text }];

/** Follows Claude Code's stream-json output. */
export class StreamReader {
  private turn: ProcessState['turn'];
  private tasks: unknown[] = [];
  /** Claude Code has more to do than its last turn, such as a message in its queue. */
  private isRunning = false;
  /** The end of a turn that holds only if no other follows at once. */
  private putOffEnd?: TurnEnd;
  private readonly requests = new Map<unknown, AgentRequest>();
  private readonly log = new TurnLog();
  private lastWarning = '';

  constructor(
    private readonly send: (message: Row) => Promise<void>,
    private readonly modeAfterPlan: string,
  ) {}

  get state(): ProcessState {
    const isAwaited = this.isRunning || this.tasks.some((task) => at(task, 'task_type') !== 'local_bash');
    const commands = this.tasks.length > 0 ? 'commands' : 'none';
    return { turn: this.turn, background: isAwaited ? 'awaited' : commands, requests: [...this.requests.values()] };
  }

  read(row: Row): AgentEvent[] {
    if (row.type === 'system') return this.readSystem(row);
    if (row.type === 'result') this.readResult(row);
    else if (row.type === 'control_request') this.open(row);
    else if (row.type === 'control_cancel_request') this.requests.delete(row.request_id);
    return this.log.read(row);
  }

  /**
   * A resumed session first notes the background commands that ended with its last process, in a turn of its own with no
   * model call. The turn for the instruction comes next.
   */
  private readResult(row: Row): void {
    const end = this.endOf(row);
    const isOnlyNote = row.num_turns === 0 && textAt(row, 'origin', 'kind') === 'task-notification';
    if (isOnlyNote && this.isRunning) this.putOffEnd = end;
    else this.turn = end;
  }

  private readSystem(row: Row): AgentEvent[] {
    if (row.subtype === 'init') {
      this.turn = 'working';
      this.putOffEnd = undefined;
      this.lastWarning = '';
    }
    if (row.subtype === 'session_state_changed') this.isRunning = row.state !== 'idle';
    if (!this.isRunning && this.putOffEnd) this.turn = this.putOffEnd;
    if (row.subtype === 'background_tasks_changed')
      this.tasks = listAt(row, 'tasks').filter((task) => at(task, 'ambient') !== true);
    if (row.subtype === 'api_retry')
      return notice(`The model API failed (${numberAt(row, 'error_status') ?? 'no answer'}); retrying.`);
    if (row.subtype !== 'informational' || row.level !== 'warning') return [];
    this.lastWarning = textAt(row, 'content') ?? '';
    return notice(this.lastWarning);
  }

  private endOf(result: Row): TurnEnd {
    const end = this.log.finish();
    if (textAt(result, 'terminal_reason')?.startsWith('aborted')) return INTERRUPTED;
    if (result.is_error === true)
      return failedWith(
        textAt(result, 'result') ?? (textsAt(result, 'errors').join(' ') || 'The turn failed.'),
        this.log.fault,
      );
    // A prompt that a hook has blocked counts as a success.
    const wasBlocked = result.num_turns === 0 && this.lastWarning !== '';
    return wasBlocked ? failedWith(this.lastWarning.replace(/\s*Original prompt:.*/s, '')) : end;
  }

  private open({ request_id, request }: Row): void {
    const respond = (response: Row): Promise<void> =>
      this.send({ type: 'control_response', response: { request_id, ...response } });
    if (at(request, 'subtype') !== 'can_use_tool') {
      void respond({ subtype: 'error', error: 'Lidhop does not support this request.' });
      return;
    }
    const call = { name: textAt(request, 'tool_name') ?? '', input: asRow(at(request, 'input')) ?? {} };
    this.requests.set(request_id, {
      questions: questionsOf(call, this.log.lastText),
      reply: (answers) => {
        this.requests.delete(request_id);
        return respond({ subtype: 'success', response: decisionOn(call, answers, this.modeAfterPlan) });
      },
    });
  }
}
