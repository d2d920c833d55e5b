import { type ReactElement, useState } from 'react';
import { formatCost } from '../../shared/model/cost';
import { parseBudget, parseDuration } from '../../shared/text/quantities';
import { controlsOf, describeRestart, isOutOfBudget } from '../../shared/view/describe';
import { EXTEND_BY } from '../../shared/view/notice';
import type { SandboxView } from '../../shared/view/views';
import { call } from '../bridge';
import { Warnings } from '../components/ErrorNote';
import { TextField } from '../components/fields';
import { amountText } from '../components/TermsFields';
import { problemWith } from '../validation';
import { ActionDialog } from './ActionDialog';

/** It follows the sandbox, which may stop while it is open, and then resumes that. */
export function ExtendDialog({
  view,
  isForBudget = false,
}: {
  view: SandboxView;
  isForBudget?: boolean;
}): ReactElement {
  const { id } = view;
  const [typed, setTyped] = useState<{ by: string; budget?: string }>({ by: isForBudget ? '' : EXTEND_BY });
  const isStopped = view.lastKnownState === 'stopped';
  const by = isStopped ? undefined : typed.by.trim() || undefined;
  const byProblem = problemWith(by, parseDuration);
  const budgetProblem = problemWith(typed.budget, parseBudget);
  const changed = {
    ...view,
    budgetUsd: typed.budget === undefined || budgetProblem ? view.budgetUsd : parseBudget(typed.budget),
  };
  const isTooLow = isOutOfBudget(changed);
  const resumes = isStopped && controlsOf(changed).resume;
  const stopsAgent = isTooLow && !isStopped;
  const hasChange = by !== undefined || typed.budget !== undefined;
  const work = async (): Promise<void> => {
    if (hasChange) await call('extend', { id, by, budget: typed.budget });
    if (resumes) await call('control', { id, action: 'resume' });
  };
  const actionWhileUp = stopsAgent ? 'Stop the agent' : 'Extend';
  const actionWhenStopped = resumes || isTooLow ? 'Resume' : 'Save';
  return (
    <ActionDialog
      title={isForBudget ? `Raise the budget of ${id}` : `Extend ${id}`}
      about={
        isStopped
          ? `It has stopped. Resuming starts it again, ${describeRestart(view)}.`
          : 'The sandbox stops at its deadline or its budget, whichever comes first.'
      }
      action={isStopped ? actionWhenStopped : actionWhileUp}
      isDangerous={stopsAgent}
      isReady={!byProblem && !budgetProblem && (hasChange || resumes) && !(isStopped && isTooLow)}
      sandbox={id}
      work={work}
    >
      <div className="grid">
        {!isStopped && (
          <TextField
            label="More time"
            value={typed.by}
            problem={byProblem}
            onChange={(time) => setTyped({ ...typed, by: time })}
          />
        )}
        <TextField
          label="Budget in USD"
          data-initial-focus={isForBudget || undefined}
          value={typed.budget ?? amountText(view.budgetUsd)}
          hint={`It has cost ${formatCost(view.cost)} so far.${isStopped && isTooLow ? ' Give it more than that.' : ''}`}
          problem={budgetProblem}
          onChange={(budget) => setTyped({ ...typed, budget })}
        />
      </div>
      <Warnings
        texts={
          stopsAgent ? ['That budget is spent already, so the agent would be stopped at once. Its files are kept.'] : []
        }
      />
    </ActionDialog>
  );
}
