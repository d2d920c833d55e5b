import { MessageCircleQuestion } from 'lucide-react';
import { type ReactElement, useId, useState } from 'react';
import { type Answer, LONGEST_QUESTION, type Question } from '../../shared/model/question';
import { chosenOptions } from '../../shared/rules/typed-answer';
import { plainLine, plainText } from '../../shared/text/plain-text';
import { type AskingSession, describeRestart } from '../../shared/view/describe';
import { describePatience, QUESTION_VERBS } from '../../shared/view/question-text';
import { sessionLabel } from '../../shared/view/session-names';
import type { SandboxView } from '../../shared/view/views';
import { call } from '../bridge';
import { TaskError } from '../components/ErrorNote';
import { Form } from '../components/fields';
import { useNow } from '../stores/app';
import { useDraft } from '../stores/drafts';
import { useTask } from '../use-task';

interface AnswerProps {
  question: Question;
  /** What the user has typed. */
  words: string;
  setWords: (words: string) => void;
  onAnswer: (answer: Answer) => void;
}

function OptionText({ question, position }: { question: Question; position: number }): ReactElement {
  const description = question.descriptions?.[position];
  return (
    <span>
      <strong>{plainLine(question.options[position] ?? '')}</strong>{' '}
      {description && <span className="small muted block">{plainLine(description)}</span>}
    </span>
  );
}

function WordsField(props: { label: string; value: string; onChange: (value: string) => void }): ReactElement {
  const { label, value, onChange } = props;
  return (
    <input
      aria-label={label}
      placeholder={label}
      maxLength={LONGEST_QUESTION}
      value={value}
      onChange={(event) => onChange(event.target.value)}
    />
  );
}

function ChoiceAnswers({ question, words, setWords, onAnswer }: AnswerProps): ReactElement {
  const { options, multiple } = question;
  const [ticked, setTicked] = useState<number[]>([]);
  const chosen = [...options.filter((_, position) => ticked.includes(position)), words.trim()].filter(Boolean);
  const toggle = (position: number): void =>
    setTicked(ticked.includes(position) ? ticked.filter((other) => other !== position) : [...ticked, position]);
  const submit = (): void => {
    if (chosen.length > 0) onAnswer(chosenOptions(chosen));
  };
  return (
    <Form className="stack" onSubmit={submit}>
      {options.length > 0 && (
        <div className="options" role="group" aria-label="Options">
          {options.map((label, position) =>
            multiple ? (
              <label key={position} className="option">
                <input type="checkbox" checked={ticked.includes(position)} onChange={() => toggle(position)} />
                <OptionText question={question} position={position} />
              </label>
            ) : (
              <button key={position} type="button" className="option" onClick={() => onAnswer(chosenOptions([label]))}>
                <OptionText question={question} position={position} />
              </button>
            ),
          )}
        </div>
      )}
      <div className="reply">
        <WordsField
          label={options.length > 0 ? `${multiple ? 'Add' : 'Or answer in'} your own words` : 'Your answer'}
          value={words}
          onChange={setWords}
        />
        <button className="button primary" disabled={chosen.length === 0}>
          Answer
        </button>
      </div>
    </Form>
  );
}

function ApprovalAnswers({ words, setWords, onAnswer }: AnswerProps): ReactElement {
  const text = words.trim();
  // Enter in the field denies only once a reason has been typed, and never approves.
  const denyWithReason = (): void => {
    if (text) onAnswer({ kind: 'text', text });
  };
  const deny = (): void => onAnswer(text ? { kind: 'text', text } : { kind: 'deny' });
  return (
    <Form className="reply" onSubmit={denyWithReason}>
      <WordsField label="If you deny it, tell the agent why" value={words} onChange={setWords} />
      <button type="button" className="button" onClick={deny}>
        Deny
      </button>
      <button
        type="button"
        className="button primary"
        disabled={text !== ''}
        title={text ? 'An approval takes no reason. Clear it to approve.' : undefined}
        onClick={() => onAnswer({ kind: 'approve' })}
      >
        Approve
      </button>
    </Form>
  );
}

/** A plan is Markdown. Its headings stand out, and every character of it is shown. */
function QuestionText({ question: { kind, text } }: { question: Question }): ReactElement {
  const shown = plainText(text.trim());
  const pieces = kind === 'plan' ? shown.split(/^(#{1,6} .*)$/m) : [shown];
  return (
    <div className={`question-text ${kind}`} role="group" aria-label="What it asks" tabIndex={0}>
      {pieces.map((piece, position) => (position % 2 ? <strong key={position}>{piece}</strong> : piece))}
    </div>
  );
}

/** Give it the question's id as its key, so that nothing typed for one question is sent for the next. */
export function QuestionCard({ view, session }: { view: SandboxView; session: AskingSession }): ReactElement {
  const { id } = view;
  const { question } = session;
  const titleId = useId();
  const task = useTask();
  const [words, setWords] = useDraft(`answer ${id} ${question.id}`, '');
  const onAnswer = (answer: Answer): void =>
    task.run(() => call('answerQuestion', { id, questionId: question.id, answer }).then(() => setWords(undefined)));
  const Answers = question.kind === 'choice' ? ChoiceAnswers : ApprovalAnswers;
  const note =
    describePatience(session.answerBy, useNow()) ??
    (view.state === 'stopped' && `Answering starts it again, ${describeRestart(view)}.`);
  return (
    <section className="question" aria-labelledby={titleId}>
      <div className="question-title">
        <MessageCircleQuestion className="status-icon attention" size={15} aria-hidden />
        <h2 id={titleId} className="grow">
          {sessionLabel(view.sessions, session)} {QUESTION_VERBS[question.kind]}
        </h2>
        <p className="small muted">{note}</p>
      </div>
      <QuestionText question={question} />
      <TaskError task={task} sandbox={id} />
      <fieldset disabled={task.isRunning}>
        <Answers question={question} words={words} setWords={setWords} onAnswer={onAnswer} />
      </fieldset>
    </section>
  );
}
