import type { ReactElement } from 'react';
import type { SetupGap } from '../../shared/model/agent-setup';
import { plainLine } from '../../shared/text/plain-text';
import type { HandoffPreview } from '../../shared/view/handoff-views';
import {
  describeMissingVariables,
  describePrograms,
  hasMissingProgram,
  INSTALL_FIX,
  nameOfItem,
  rulesBeyond,
  rulesIn,
  titleOfItem,
} from '../../shared/view/setup-text';
import { MessageText } from '../components/MessageText';
import { StatusIcon } from '../components/Status';
import { Checkbox } from '../components/fields';

function Gap({ gap }: { gap: SetupGap }): ReactElement {
  return (
    <li>
      <MessageText text={plainLine(`${titleOfItem(gap)}: ${gap.reason}.`)} />{' '}
      <span className="muted">
        <MessageText text={gap.fix ?? ''} />
      </span>
    </li>
  );
}

/** What the sandbox will lack of the agent's set-up, programs and variables. `DroppedRules` has the rules. */
export function SetupGaps({ preview }: { preview: HandoffPreview }): ReactElement | null {
  const gaps = preview.gaps.filter(({ isRule }) => !isRule);
  const lacksProgram = hasMissingProgram(preview.programs);
  const variables = describeMissingVariables(preview.missingVariables);
  if (gaps.length === 0 && !lacksProgram && variables.length === 0) return null;
  return (
    <div>
      <h3>Won’t be there</h3>
      <ul className="bullets gaps" aria-label="What won’t be there">
        {gaps.map((gap) => (
          <Gap key={nameOfItem(gap)} gap={gap} />
        ))}
        {lacksProgram && (
          <li>
            {describePrograms(preview.programs, preview.sessions.length)}{' '}
            <span className="muted">
              <MessageText text={INSTALL_FIX} />
            </span>
          </li>
        )}
        {variables.map((sentence) => (
          <li key={sentence}>
            <MessageText text={plainLine(sentence)} />
          </li>
        ))}
      </ul>
    </div>
  );
}

interface RuleProps {
  gaps: readonly SetupGap[];
  agreed: readonly string[];
  onChange: (agreed: string[]) => void;
}

/** The yes is to the rules by name, so a rule that appears later clears the tick. */
export function DroppedRules({ gaps, agreed, onChange }: RuleProps): ReactElement | null {
  const rules = rulesIn(gaps);
  if (rules.length === 0) return null;
  const these = rules.length > 1 ? 'these rules' : 'this rule';
  return (
    <div className="callout attention">
      <StatusIcon tone="attention" />
      <div>
        <strong>In the sandbox, {these} won’t hold the agent back</strong>
        <ul className="gaps" aria-label="Rules that are dropped">
          {rules.map((gap) => (
            <Gap key={nameOfItem(gap)} gap={gap} />
          ))}
        </ul>
        <Checkbox
          value={rulesBeyond(rules, agreed).length === 0}
          onChange={(isTicked) => onChange(isTicked ? rules.map(nameOfItem) : [])}
        >
          Go without {these}
        </Checkbox>
      </div>
    </div>
  );
}
