// The files of a return, and the user's choices where both sides have changed.
import { type ReactElement, useMemo } from 'react';
import type { Side, Strategy } from '../../shared/rules/return-plan';
import { plainLine } from '../../shared/text/plain-text';
import { listSome } from '../../shared/text/quantities';
import type { ReturnResult } from '../../shared/view/return-views';
import { FilePath } from '../components/FilePath';
import { DiffView } from './DiffView';
import { FileBrowser } from './FileBrowser';

export interface ReturnChoices {
  strategy: Strategy;
  picks: ReadonlyMap<string, Side>;
}

interface Props {
  plan: ReturnResult;
  choices: ReturnChoices;
  onChange: (choices: ReturnChoices) => void;
}

const PICK_TAGS = { mine: 'yours', theirs: 'sandbox’s' };

const names = (paths: readonly string[]): string => plainLine(listSome(paths, 3));

export function StrategyChoice({ plan, choices, onChange }: Props): ReactElement {
  const open = plan.conflicts.filter((path) => !choices.picks.has(path));
  const options: [Strategy, string, string][] = [
    [
      'auto',
      'Merge',
      open.length > 0 ? `Leaves conflicts in ${names(open)}.` : 'Keeps both sides’ changes, with no conflict.',
    ],
    ['theirs', 'Take the sandbox’s', `Overwrites your changes to ${names(plan.changedOnBothSides)}.`],
    ['branch', 'Keep aside', 'Your files stay as they are. In a git repo, the work goes on a branch.'],
  ];
  return (
    <fieldset className="choices">
      <legend className="unseen">How to bring it back</legend>
      {options
        .filter(([value]) => value !== 'theirs' || plan.changedOnBothSides.length > 0)
        .map(([strategy, title, about]) => (
          <label key={strategy} className="option">
            <input
              type="radio"
              name="strategy"
              checked={strategy === choices.strategy}
              onChange={() => onChange({ ...choices, strategy })}
            />
            <span>
              <strong>{title}</strong> <span className="small muted block">{about}</span>
            </span>
          </label>
        ))}
    </fieldset>
  );
}

function describePick(side: Side | undefined, isUnmergeable: boolean): string {
  if (side === 'theirs') return 'Your version is kept in History, where the return can be undone.';
  if (side === undefined && !isUnmergeable)
    return 'The file gets both versions of the lines that conflict, between marks.';
  const why = side === undefined ? 'These can’t be merged, so yours stays' : 'Yours stays';
  return `${why}. If the sandbox has the file, its version is saved in a folder that is named afterwards.`;
}

function Conflict({ path, plan, choices, onChange }: Props & { path: string }): ReactElement {
  const side = choices.picks.get(path);
  const isUnmergeable = plan.unmergeable.includes(path);
  const options: [Side | undefined, string][] = [
    [undefined, isUnmergeable ? 'Decide later' : 'Mark the conflict'],
    ['mine', 'Use yours'],
    ['theirs', 'Use the sandbox’s'],
  ];
  const pick = (chosen: Side | undefined): void => {
    const picks = new Map(choices.picks);
    if (chosen) picks.set(path, chosen);
    else picks.delete(path);
    onChange({ ...choices, picks });
  };
  return (
    <>
      <div className="file-bar">
        <div className="picks" role="radiogroup" aria-label={`Version of ${plainLine(path)}`}>
          {options.map(([value, title]) => (
            <label key={title}>
              <input type="radio" name="pick" checked={value === side} onChange={() => pick(value)} /> {title}
            </label>
          ))}
        </div>
        <p className="small muted">{describePick(side, isUnmergeable)}</p>
      </div>
      <div className="sides">
        {(['laptop', 'sandbox'] as const).map((comparison) => {
          const label = comparison === 'laptop' ? 'Your change' : 'The sandbox’s change';
          return (
            <div key={comparison}>
              <p className="diff-note">{label}</p>
              <DiffView id={plan.id} path={path} comparison={comparison} label={label} />
            </div>
          );
        })}
      </div>
    </>
  );
}

export function ReturnReview(props: Props): ReactElement {
  const { plan, choices } = props;
  const { strategy, picks } = choices;
  const { conflicts, bothSides, files } = useMemo(() => {
    const conflicting = new Set(plan.conflicts);
    const shared = new Set(plan.changedOnBothSides);
    const rank = (path: string): number => Number(!conflicting.has(path)) + Number(!shared.has(path));
    return {
      conflicts: conflicting,
      bothSides: shared,
      files: plan.files.toSorted((a, b) => rank(a.path) - rank(b.path)),
    };
  }, [plan]);
  const tagOf = (path: string): string | undefined => {
    if (strategy === 'theirs' && bothSides.has(path)) return 'overwrites';
    if (strategy !== 'auto' || !conflicts.has(path)) return undefined;
    const side = picks.get(path);
    return side ? PICK_TAGS[side] : 'conflict';
  };
  return (
    <FileBrowser files={files} tagOf={tagOf}>
      {(path) => {
        if (strategy === 'auto' && conflicts.has(path) && bothSides.has(path))
          return <Conflict {...props} path={path} />;
        const overwrites = strategy === 'theirs' && bothSides.has(path);
        return (
          <>
            <div className="file-bar">
              <FilePath path={path} />
              {overwrites && (
                <p className="small muted">The removed lines are those that you have now, and would lose.</p>
              )}
            </div>
            <DiffView
              key={String(overwrites)}
              id={plan.id}
              path={path}
              comparison={overwrites ? 'overwrite' : 'sandbox'}
              label="Diff"
            />
          </>
        );
      }}
    </FileBrowser>
  );
}
