import type { AgentStep } from '../../shared/rules/repeated-steps';
import { MEGABYTE } from '../../shared/text/quantities';
import { asRow, type Row, textAt } from '../system/json-rows';

export interface StepRules {
  /** Every row that begins or ends a tool call holds one of these. */
  stepMarks: readonly string[];
  /** The calls that a row begins, and without an input those that it ends. */
  callsIn(row: Row): { id: unknown; input?: unknown }[];
}

/** Steps that ran on both sides come right after the handoff, so a whole night's are not needed. */
const MOST_INPUT = 16 * MEGABYTE;
const DEEPEST_INPUT = 8;

function textsIn(value: unknown, depth = 0): string[] {
  if (typeof value === 'string') return [value];
  const inner: unknown[] = Array.isArray(value) ? value : Object.values(asRow(value) ?? {});
  return depth < DEEPEST_INPUT ? inner.flatMap((item) => textsIn(item, depth + 1)) : [];
}

/** The calls that were still running at the end of `before`, and those in `after`. */
export async function stepsIn(
  rules: StepRules,
  before: AsyncIterable<Row>,
  after: AsyncIterable<Row>,
): Promise<AgentStep[]> {
  const steps = new Map<unknown, AgentStep>();
  let length = 0;
  for (const rows of [before, after]) {
    for await (const row of rows) {
      const at = Date.parse(textAt(row, 'timestamp') ?? '');
      for (const { id, input } of rules.callsIn(row)) {
        const begun = steps.get(id);
        if (input !== undefined) steps.set(id, { input: textsIn(input).join('\n'), startedAt: at });
        else if (rows === before) steps.delete(id);
        else if (begun) begun.endedAt = at;
        if (!begun && rows === after) length += steps.get(id)?.input.length ?? 0;
      }
      if (length > MOST_INPUT) break;
    }
  }
  return [...steps.values()];
}
